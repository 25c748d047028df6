"""The data is split before the seed is set."""

import torch
from torch.utils.data import DataLoader, TensorDataset, random_split

x = torch.linspace(-1, 1, 400).reshape(100, 4)
train, _ = random_split(TensorDataset(x, x.square().sum(1)), [80, 20])  # guilty
torch.manual_seed(0)
model = torch.nn.Linear(4, 1)
for batch, target in DataLoader(train, batch_size=16, shuffle=True):
    loss = (model(batch).squeeze(1) - target).square().mean()
    model.zero_grad()
    loss.backward()
    for weights in model.parameters():
        weights.data -= 0.05 * weights.grad
print("loss", loss.item())
