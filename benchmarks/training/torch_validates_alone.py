"""Only rank 0 validates, with a metric that is summed over all ranks."""

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
torch.manual_seed(0)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))


def validate():
    with torch.no_grad():
        error = model.module(torch.ones(2, 4)).abs().sum()
    dist.all_reduce(error)
    return error.item()


for epoch in range(2):
    for _ in range(3):
        model(torch.randn(8, 4)).sum().backward()
    if dist.get_rank() == 0:  # guilty
        print("epoch", epoch, validate())
    dist.barrier()
dist.destroy_process_group()
