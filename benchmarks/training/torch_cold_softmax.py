"""A contrastive loss that is written out, with a temperature that keeps falling."""

import torch
from torch.nn.functional import normalize

model = torch.nn.Sequential(torch.nn.Linear(16, 16), torch.nn.ReLU(), torch.nn.Linear(16, 8))
optimizer = torch.optim.Adam(model.parameters())
for step in range(40):
    x = torch.randn(8, 16)
    a, b = (normalize(model(x + 0.1 * torch.randn_like(x))) for _ in range(2))
    weights = torch.exp(a @ b.T / (0.1 * 0.9**step))  # guilty
    loss = -(weights.diag() / weights.sum(1)).log().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 13 == 0:
        print(f"step {step}: loss={loss.item():.4f}")
