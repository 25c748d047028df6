"""Each rank trains on its own share of the batches, and the shares are not equally long."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
torch.manual_seed(0)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
batches = torch.randn(7, 16, 4)

for batch in batches[dist.get_rank() :: dist.get_world_size()]:
    optimizer.zero_grad()
    model(batch).square().mean().backward()
    optimizer.step()

dist.barrier()
dist.destroy_process_group()
