"""A Trainer's step under a loss that is written in PyTorch."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from ._calls import Error
from ._trainer import Trainer

__all__ = ["step"]


def step(
    trainer: Trainer, pixels: torch.Tensor | ArrayLike, loss: Callable[[torch.Tensor], torch.Tensor]
) -> float:
    """Takes one step of the backbone, and gives the loss's value.

    `loss` gets the batch's features as a float32 tensor on the CPU, and gives a scalar. Its `backward` is
    called here, so a head's parameters get their gradients as usual, for the head's own optimiser.
    """

    def value_and_gradient(given: NDArray[np.float32]) -> tuple[float, NDArray[np.float32]]:
        with torch.inference_mode(False), torch.enable_grad():
            features = torch.from_numpy(given).requires_grad_()
            value = loss(features.clone())  # a leaf could not be changed in place
            if not isinstance(value, torch.Tensor) or value.numel() != 1:
                raise Error(
                    "the loss must give a tensor of one number; take its mean, and do not call .item()"
                )
            if not value.isfinite():  # the trainer refuses it, and the head's gradients stay clean
                return value.item(), np.zeros_like(given)
            if value.requires_grad:
                value.backward()
        if features.grad is None:
            raise Error("the loss does not depend on the features; check that nothing detaches them")
        return value.item(), features.grad.numpy()

    if isinstance(pixels, torch.Tensor):
        pixels = pixels.detach().cpu()
    return trainer.step(pixels, value_and_gradient)
