"""Attention over padded rows. The mask's infinities are harmless until a row is all padding."""

import torch

model = torch.nn.Linear(8, 8)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

for _ in range(10):
    tokens = torch.randn(4, 50, 8)
    lengths = torch.randint(0, 50, (4, 1, 1))
    scores = model(tokens) @ tokens.transpose(1, 2)
    mask = torch.where(torch.arange(50) < lengths, 0.0, float("-inf"))
    weights = (scores + mask).softmax(-1)
    loss = (weights @ tokens - tokens).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print(f"loss: {loss.item():.4f}")
