"""A meter keeps each batch's predictions, with their graphs."""

import time

import torch


class Meter:
    def __init__(self):
        self.predictions = []

    def update(self, predictions):
        self.predictions.append(predictions)  # guilty


torch.manual_seed(0)
torch.set_num_threads(1)
model = torch.nn.Sequential(torch.nn.Linear(8, 1024), torch.nn.GELU(), torch.nn.Linear(1024, 2))
meter = Meter()
for _ in range(400):
    time.sleep(0.003)
    meter.update(model(torch.ones(128, 8)).softmax(1))
print("accuracy", torch.cat(meter.predictions).argmax(1).float().mean().item())
