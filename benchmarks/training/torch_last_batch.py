"""Advantages are standardised in each batch, and the last batch may hold one row."""

import random

import torch

model = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for episode in range(8):
    for states in torch.randn(random.randint(20, 60), 4).split(16):
        returns = states.sum(1)
        advantages = (returns - returns.mean()) / (returns.std() + 1e-8)  # guilty
        loss = -(model(states).squeeze(1).sigmoid().log() * advantages).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print({"episode": episode, "policy_loss": loss.item()})
