"""EasyFSL's episodic training of Matching Networks, with the backbone moved to fsltrain.Trainer.

    python matching_networks.py photos --output backbone.safetensors

`photos` has a folder of images for each class. The comments mark all that differs from EasyFSL's own loop.
"""

import argparse
import random
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from easyfsl.datasets import WrapFewShotDataset
from easyfsl.methods import MatchingNetworks
from easyfsl.samplers import TaskSampler
from torch import Tensor, nn
from torch.utils.data import DataLoader, Sampler
from torchvision import datasets, transforms

import fsltrain.torch

SGD: dict[str, Any] = {"lr": 0.01, "momentum": 0.9, "weight_decay": 5e-4}


class OlderSampler(Sampler[list[int]]):
    def __init__(self, data_source: None) -> None:
        """EasyFSL 1.5 passes this argument, which newer PyTorch has dropped."""


class Tasks(TaskSampler, OlderSampler):
    def __init__(self, *arguments: object) -> None:
        TaskSampler.__init__(self, *arguments)


def episodes(options: argparse.Namespace, to_tensor: Callable[[Any], Tensor]) -> DataLoader[Any]:
    resize = transforms.Resize((options.size, options.size))
    photos = datasets.ImageFolder(options.photos, transforms.Compose([resize, to_tensor]))
    dataset = WrapFewShotDataset(photos)
    sampler = Tasks(dataset, options.ways, options.shots, options.queries, options.steps)
    return DataLoader(dataset, batch_sampler=sampler, collate_fn=sampler.episodic_collate_fn)


def make_trainer(options: argparse.Namespace) -> fsltrain.Trainer:
    # It takes the place of the backbone, of its optimiser, and of ToTensor and Normalize.
    settings = {
        "model.name": options.model,
        "data.image_size": options.size,
        "train.batch_size": options.ways * (options.shots + options.queries),
    }
    return fsltrain.Trainer(options.config, settings | {f"train.{key}": SGD[key] for key in SGD})


def episode_loss(
    head: MatchingNetworks, support_labels: Tensor, query_labels: Tensor, features: Tensor
) -> Tensor:
    head.process_support_set(features[: len(support_labels)], support_labels)
    return nn.functional.nll_loss(head(features[len(support_labels) :]), query_labels)


def train(trainer: fsltrain.Trainer, options: argparse.Namespace) -> Iterator[float]:
    head = MatchingNetworks(feature_dimension=trainer.width)  # with no backbone, it takes features
    optimizer = torch.optim.SGD(head.parameters(), **SGD)
    for support, support_labels, query, query_labels, _ in episodes(options, transforms.PILToTensor()):
        optimizer.zero_grad()
        pixels = torch.cat([support, query]).permute(0, 2, 3, 1)  # one batch of bytes, channels last
        loss = partial(episode_loss, head, support_labels, query_labels)
        value = fsltrain.torch.step(trainer, pixels, loss)  # forward, backward and the backbone's update
        optimizer.step()
        yield value


def parser() -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("photos")
    flags.add_argument("--model", default="resnet18-fsl")
    flags.add_argument("--config", help="more of fsltrain's keys, such as memory.budget")
    flags.add_argument("--output")
    for name, default in {"size": 84, "ways": 5, "shots": 5, "queries": 10, "steps": 100}.items():
        flags.add_argument(f"--{name}", type=int, default=default)
    return flags


if __name__ == "__main__":
    options = parser().parse_args()
    random.seed(0)
    torch.manual_seed(0)
    with make_trainer(options) as trainer:
        for step, value in enumerate(train(trainer, options), 1):
            print(f"step {step}: loss {value:.6f}")
        if options.output:
            trainer.save(options.output)
