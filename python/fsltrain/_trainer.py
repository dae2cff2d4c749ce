import ctypes
from collections.abc import Callable
from typing import SupportsFloat, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _arguments as arguments
from . import _library as lib
from ._arguments import Path, Settings
from ._calls import Call, Closable, Error, Owned
from ._library import c

Loss: TypeAlias = Callable[[NDArray[np.float32]], tuple[SupportsFloat, ArrayLike]]


def _take_loss(batch: lib.Batch, loss: Loss) -> float:
    """The loss gets a copy of the features, since it may keep them."""
    features = np.empty((batch.images, batch.width), np.float32)
    ctypes.memmove(features.ctypes.data, batch.features, features.nbytes)
    result = loss(features)
    try:
        value, given = result
        batch.value = float(value)
        gradient = np.ascontiguousarray(given, np.float32)
    except (TypeError, ValueError) as cause:
        raise Error(f"the loss must give (value, gradient): a number and an array ({cause})") from None
    if gradient.shape != (batch.images, batch.width):
        raise Error(
            f"the gradient is {list(gradient.shape)}, and the features are {[batch.images, batch.width]}"
        )
    ctypes.memmove(batch.gradient, gradient.ctypes.data, gradient.nbytes)
    return float(value)


class Trainer(Closable):
    """A backbone and its optimiser, in memory that is planned for `train.batch_size` images a step.

    `pixels` is uint8, [images, height, width, channels], of `data.image_size`. The trainer normalises it.
    """

    def __init__(self, config: Path | None = None, settings: Settings | None = None) -> None:
        owned = Owned.freed_by(c.fsltrain_trainer_close)
        Call()(c.fsltrain_trainer_open, ctypes.byref(owned), *arguments.job(config, settings))
        self._owned = owned

    @property
    def width(self) -> int:
        """The features of one image."""
        return int(c.fsltrain_trainer_width(self._open()))

    @property
    def peak_bytes(self) -> int:
        """The size of the planned block, with the weights, the optimiser's state and the activations."""
        return int(c.fsltrain_trainer_peak_bytes(self._open()))

    def step(self, pixels: ArrayLike, loss: Loss) -> float:
        """Takes one step, and gives the loss's value.

        `loss` gets the whole batch's features, and gives its value and its gradient by those. If it raises,
        or gives a number that is not finite, the trainer is left as it was.
        """
        if not callable(loss):
            raise Error(f"loss must be a function, not {type(loss).__name__}")
        batch, _kept = arguments.batch(pixels)
        call = Call()
        values: list[float] = []
        callback = lib.Loss(call.guard(lambda given: values.append(_take_loss(given, loss))))
        call(c.fsltrain_trainer_step, self._open(), batch, callback)
        return values[0]

    def embed(self, pixels: ArrayLike) -> NDArray[np.float32]:
        """The features of any number of images in evaluation mode, [images, width]."""
        batch, _kept = arguments.batch(pixels)
        features = np.empty((batch.images, self.width), np.float32)
        Call()(c.fsltrain_trainer_embed, self._open(), batch, features.ctypes.data)
        return features

    def save(self, path: Path) -> None:
        """Writes the backbone, for `Classifier`, for `model.weights` or for PyTorch."""
        Call()(c.fsltrain_trainer_save, self._open(), arguments.path(path, "path"))
