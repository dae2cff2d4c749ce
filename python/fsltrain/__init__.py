"""Few-shot image classification, trained inside one planned block of memory. See docs/library.md."""

from ._calls import Error, Warning
from ._classifier import Classifier
from ._jobs import plan, sweep, train
from ._library import c as _c
from ._trainer import Trainer

__all__ = ["Classifier", "Error", "Trainer", "Warning", "plan", "sweep", "train"]
__version__: str = _c.fsltrain_version().decode()
