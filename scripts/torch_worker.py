"""Measures one job in PyTorch and prints JSON. compare_pytorch.py runs it in a process for each figure."""

import importlib
import json
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.profiler import ProfilerActivity, profile
from torch.utils.checkpoint import checkpoint
from torch_networks import classifier, prototypical_logits


@dataclass
class Job:
    model: str
    height: int
    width: int
    channels: int
    images: int
    ways: int  # 0 for the linear head
    shots: int
    classes: int
    optimizer: str
    device: str
    threads: int
    tf32: bool
    steps: int
    precision: str  # float32, or autocast's type
    mode: str  # plain, checkpointed, compiled, features or onnx

    @property
    def trains(self) -> bool:
        return self.mode not in ("features", "onnx")


class Checkpointed(nn.Module):
    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        self.block = block

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = checkpoint(self.block, x, use_reentrant=False)
        return y


def checkpoint_blocks(network: nn.Module) -> None:
    if timms_way := getattr(network, "set_grad_checkpointing", None):
        timms_way()
        return
    for stage in network.children():
        if isinstance(stage, nn.Sequential):
            for index, block in enumerate(list(stage)):
                stage[index] = Checkpointed(block)


def build_network(job: Job) -> nn.Module:
    classes = job.classes if job.trains and not job.ways else 0
    network = classifier(job.model, (job.height, job.width), job.channels, classes)
    if job.mode == "checkpointed":
        checkpoint_blocks(network)
    network.to(job.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network.train(job.trains)


def make_optimizer(job: Job, network: nn.Module) -> torch.optim.Optimizer:
    fused = job.device != "cpu"
    if job.optimizer == "sgd":
        return torch.optim.SGD(network.parameters(), lr=1e-3, momentum=0.9, weight_decay=5e-4, fused=fused)
    adam = torch.optim.Adam if job.optimizer == "adam" else torch.optim.AdamW
    return adam(network.parameters(), fused=fused)


def make_step(job: Job) -> tuple[Callable[[], None], Callable[[], int]]:
    """A step, and the bytes that stay between steps: weights, optimiser state and the batch."""
    network = build_network(job)
    forward = torch.compile(network) if job.mode == "compiled" else network
    images = torch.randn(job.images, job.channels, job.height, job.width, device=job.device)
    images = images.contiguous(memory_format=torch.channels_last)
    labels = torch.randint(job.ways or job.classes, (job.images - job.ways * job.shots,), device=job.device)
    optimizer = make_optimizer(job, network)
    kind = torch.device(job.device).type
    scaler = torch.GradScaler(kind, enabled=job.precision == "float16")

    def run_network() -> Tensor:
        if job.precision == "float32":
            return forward(images).float()
        with torch.autocast(kind, getattr(torch, job.precision)):
            return forward(images).float()

    def train() -> None:
        logits = run_network()
        if job.ways:
            logits = prototypical_logits(logits, job.ways, job.shots, "euclidean")
        loss = nn.functional.cross_entropy(logits, labels)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        loss.item()

    def embed() -> None:
        with torch.inference_mode():
            run_network().cpu()

    def resident_bytes() -> int:
        state = [tensor for slots in optimizer.state.values() for tensor in slots.values()]
        return sum(tensor.nbytes for tensor in [*network.state_dict().values(), *state, images])

    return train if job.trains else embed, resident_bytes


def cpu_high_water(step: Callable[[], None]) -> int:
    """The most that the allocator held during a step, above what it held before."""
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        step()
    assert profiler.profiler and profiler.profiler.kineto_results
    events = [event for event in profiler.profiler.kineto_results.events() if event.name() == "[memory]"]
    held = most = 0
    for event in sorted(events, key=lambda event: event.start_ns()):
        held += event.nbytes()
        most = max(most, held)
    return most


def make_onnx_step(job: Job) -> Callable[[], None]:
    onnxruntime = importlib.import_module("onnxruntime")  # only this mode needs it
    network = classifier(job.model, (job.height, job.width), job.channels, 0).eval()
    images = torch.randn(job.images, job.channels, job.height, job.width)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job.threads
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # the newer exporter needs more packages
        torch.onnx.export(network, (images,), file.name, input_names=["image"], dynamo=False)
        session = onnxruntime.InferenceSession(file.name, options, providers=["CPUExecutionProvider"])

    def embed() -> None:
        session.run(None, {"image": images.numpy()})

    return embed


def median_seconds(step: Callable[[], None], count: int) -> float:
    times = []
    for _ in range(count):
        started = time.perf_counter()
        step()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def measure(job: Job) -> dict[str, float]:
    if job.mode == "onnx":
        step = make_onnx_step(job)
        step()
        return {"step_seconds": median_seconds(step, job.steps - 1)}
    torch.set_num_threads(job.threads)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = job.tf32
    step, resident_bytes = make_step(job)
    if job.device == "cpu":
        if job.mode == "compiled":
            step()  # compiling is no part of a step
        peak = cpu_high_water(step) + resident_bytes()
    else:
        step()  # cuDNN tries its engines, and their workspaces are no part of a step
        torch.cuda.reset_peak_memory_stats(job.device)
        step()
        peak = torch.cuda.max_memory_allocated(job.device)
    return {"peak_bytes": peak, "step_seconds": median_seconds(step, job.steps - 1)}


if __name__ == "__main__":
    try:
        print(json.dumps(measure(Job(**json.loads(sys.argv[1])))))
    except torch.OutOfMemoryError:
        print("{}")
