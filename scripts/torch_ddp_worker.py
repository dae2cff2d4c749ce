"""One process of a job under DistributedDataParallel on Gloo, for compare_distributed.py. It prints JSON.

PyTorch's SyncBatchNorm runs only on GPUs, so here each process keeps its own statistics. That spares it
exchanges that fsltrain makes, and its gradients are not those of one process.
"""

import json
import sys
from collections.abc import Callable

import torch
import torch.distributed.nn
from torch import Tensor, distributed, nn
from torch_networks import prototypical_logits
from torch_worker import Job, build_network, cpu_high_water, make_optimizer, median_seconds


def saved_bytes(step: Callable[[], None], network: nn.Module) -> int:
    """What autograd keeps for the backward pass, but for the network's own tensors."""
    own = {tensor.untyped_storage().data_ptr() for tensor in network.state_dict().values()}
    sizes: dict[int, int] = {}

    def note(tensor: Tensor) -> Tensor:
        storage = tensor.untyped_storage()
        if storage.data_ptr() not in own:
            sizes[storage.data_ptr()] = storage.nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        step()
    return sum(sizes.values())


def measure(job: Job, rank: int, ranks: int) -> dict[str, float]:
    torch.set_num_threads(job.threads)
    own = torch.arange(job.images).tensor_split(ranks)[rank]
    network = build_network(job)
    forward = (
        nn.parallel.DistributedDataParallel(network, gradient_as_bucket_view=True) if ranks > 1 else network
    )
    images = torch.randn(len(own), job.channels, job.height, job.width)
    images = images.contiguous(memory_format=torch.channels_last)
    labels = torch.arange(job.images - job.ways * job.shots if job.ways else len(own)) % (
        job.ways or job.classes
    )
    optimizer = make_optimizer(job, network)

    def step() -> None:
        outputs = forward(images)
        if job.ways and ranks > 1:  # a gather with gradients, which takes uneven shares
            whole = outputs.new_zeros(job.images, outputs.shape[1]).index_copy(0, own, outputs)
            outputs = torch.distributed.nn.all_reduce(whole)
        logits = prototypical_logits(outputs, job.ways, job.shots, "euclidean") if job.ways else outputs
        nn.functional.cross_entropy(logits, labels).backward()
        optimizer.step()
        optimizer.zero_grad()

    stored = saved_bytes(step, network)
    state = [tensor for slots in optimizer.state.values() for tensor in slots.values()]
    buckets = list(network.parameters()) if ranks > 1 else []  # they hold the gradients between steps
    resident = sum(tensor.nbytes for tensor in [*network.state_dict().values(), *state, *buckets, images])
    step()  # DistributedDataParallel rebuilds its buckets in the second step
    peak = cpu_high_water(step) + resident
    return {"stored_bytes": stored, "peak_bytes": peak, "step_seconds": median_seconds(step, job.steps - 1)}


def main(job: str, meeting_file: str, rank: int, ranks: int) -> None:
    distributed.init_process_group("gloo", f"file://{meeting_file}", rank=rank, world_size=ranks)
    figures = measure(Job(**json.loads(job)), rank, ranks)
    distributed.destroy_process_group()
    print(json.dumps(figures))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
