"""Sets examples/matching_networks.py beside its original, which is all PyTorch, and takes the same flags.

Each runs in a process of its own, from the same weights and on the same episodes. It prints their losses and
their peaks of resident memory as JSON. EasyFSL passes the support set and the queries through the backbone
apart; here they share one BatchNorm batch, as they do in the example.
"""

import argparse
import json
import multiprocessing
import random
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch
from easyfsl.methods import MatchingNetworks
from safetensors.torch import load_file
from torch_networks import backbone
from torchvision import transforms

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "examples"))
import matching_networks as example  # noqa: E402


def original(network: torch.nn.Module, width: int, options: argparse.Namespace) -> Iterator[float]:
    head = MatchingNetworks(feature_dimension=width)
    optimizer = torch.optim.SGD([*network.parameters(), *head.parameters()], **example.SGD)
    normalize = transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    episodes = example.episodes(options, transforms.Compose([transforms.ToTensor(), normalize]))
    for support, support_labels, query, query_labels, _ in episodes:
        optimizer.zero_grad()
        loss = example.episode_loss(head, support_labels, query_labels, network(torch.cat([support, query])))
        loss.backward()
        optimizer.step()
        yield loss.item()


def measure(losses: Iterator[float]) -> dict[str, object]:
    random.seed(0)
    torch.manual_seed(0)
    taken = list(losses)
    peak_kib = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return {"losses": taken, "peak_mib": round(int(peak_kib) / 1024)}


def run_example(options: argparse.Namespace, start: Path) -> tuple[dict[str, object], int]:
    with example.make_trainer(options) as trainer:
        trainer.save(start)
        return measure(example.train(trainer, options)), trainer.width


def run_original(options: argparse.Namespace, start: Path, width: int) -> dict[str, object]:
    network = backbone(options.model, 3)
    network.load_state_dict(load_file(start))
    return measure(original(network, width, options))


if __name__ == "__main__":
    options = example.parser().parse_args()
    with tempfile.TemporaryDirectory() as folder, multiprocessing.Pool(1, maxtasksperchild=1) as pool:
        start = Path(folder, "start.safetensors")
        ours, width = pool.apply(run_example, (options, start))
        theirs = pool.apply(run_original, (options, start, width))
    print(json.dumps({"fsltrain": ours, "pytorch": theirs}))
