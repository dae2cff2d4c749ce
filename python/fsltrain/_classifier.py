import ctypes
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from . import _arguments as arguments
from ._arguments import ImageList, Images, Path, Settings
from ._calls import Call, Closable, Error, Owned
from ._library import Answers, c


def _table(answers: Answers, values: ctypes.c_void_p) -> NDArray[np.float32]:
    table = np.empty((answers.images, answers.classes), np.float32)
    ctypes.memmove(table.ctypes.data, values, table.nbytes)
    return table


class Classifier(Closable):
    """Weights, and examples or a linear head to label by. `weights` is a file or a run's folder.

    `images` is always a sequence, of paths, encoded bytes, Pillow images, or uint8 arrays of [height, width]
    or [height, width, channels] in RGB order. Their sizes may differ. Calls from several threads take turns.
    """

    def __init__(self, weights: Path, config: Path | None = None, settings: Settings | None = None) -> None:
        owned = Owned.freed_by(c.fsltrain_classifier_close)
        given = arguments.path(weights, "weights"), *arguments.job(config, settings)
        Call()(c.fsltrain_classifier_open, ctypes.byref(owned), *given)
        self._owned = owned

    @contextmanager
    def _answers(self, images: Images) -> Iterator[Answers]:
        given, block = ImageList(images), Owned.freed_by(c.fsltrain_free)
        Call()(c.fsltrain_classifier_predict, self._open(), given.array, given.count, ctypes.byref(block))
        yield Answers.from_address(block.value or 0)

    @property
    def classes(self) -> list[str]:
        """The columns of `scores`."""
        with self._answers([]) as answers:
            return [os.fsdecode(name) for name in answers.names[: answers.classes]]

    def embed(self, images: Images) -> NDArray[np.float32]:
        """The backbone's features, [images, width]."""
        given, owned = ImageList(images), self._open()
        features = np.empty((given.count, c.fsltrain_classifier_width(owned)), np.float32)
        Call()(c.fsltrain_classifier_embed, owned, given.array, given.count, features.ctypes.data)
        return features

    def predict(self, images: Images) -> list[str]:
        """The likeliest class of each image."""
        with self._answers(images) as answers:
            return [os.fsdecode(answers.names[best]) for best in answers.best[: answers.images]]

    def scores(self, images: Images) -> NDArray[np.float32]:
        """[images, classes], as `fsltrain predict` gives them."""
        with self._answers(images) as answers:
            return _table(answers, answers.scores)

    def distances(self, images: Images) -> NDArray[np.float32]:
        """[images, classes]: how far each image lies from each class's examples."""
        with self._answers(images) as answers:
            if not answers.distances:
                raise Error("only a classifier with examples gives distances; enroll some")
            return _table(answers, answers.distances)

    def enroll(self, images: Images, labels: Iterable[str]) -> None:
        """Makes each image an example of the class that its label names, whether new or known."""
        given = ImageList(images)
        if isinstance(labels, str) or not arguments.is_listed(labels):
            raise Error(f"labels must be a sequence with a str for each image, not {type(labels).__name__}")
        names = [arguments.text(label, f"labels[{i}]") for i, label in enumerate(labels)]
        if len(names) != given.count:
            raise Error(f"there are {given.count} images and {len(names)} labels; give each image one")
        Call()(c.fsltrain_classifier_enroll, self._open(), given.array, given.count, arguments.texts(names))

    def remove(self, label: str) -> None:
        """Drops a class and its examples."""
        Call()(c.fsltrain_classifier_remove, self._open(), arguments.text(label, "label"))

    def save(self, path: Path) -> None:
        """Writes the weights and the examples' features, as `fsltrain enroll` does."""
        Call()(c.fsltrain_classifier_save, self._open(), arguments.path(path, "path"))

    def export(self, path: Path, resize: bool = False) -> None:
        """Writes it as ONNX, as `fsltrain export` does; `resize` is its --resize."""
        Call()(c.fsltrain_classifier_export, self._open(), arguments.path(path, "path"), bool(resize))
