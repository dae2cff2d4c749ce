"""The commands that are one call each."""

import ctypes
import json
from collections.abc import Callable
from typing import Any

from . import _arguments as arguments
from ._arguments import Path, Settings
from ._calls import Call, Error, Owned
from ._library import c


def _run(call: Call, function: Callable[..., int], *given: object) -> dict[str, Any]:
    result = Owned.freed_by(c.fsltrain_free)
    call(function, ctypes.byref(result), *given)
    fields: dict[str, Any] = json.loads(ctypes.string_at(result))
    return fields


def _card(gpu: Path | None) -> bytes | None:
    return None if gpu is None else arguments.path(gpu, "gpu")


def plan(
    config: Path | None = None, settings: Settings | None = None, gpu: Path | None = None
) -> dict[str, Any]:
    """The JSON of `fsltrain plan`. `gpu` is a card to predict for, such as "h100"."""
    return _run(Call(), c.fsltrain_plan, *arguments.job(config, settings), _card(gpu))


def sweep(
    config: Path | None = None, settings: Settings | None = None, gpu: Path | None = None
) -> dict[str, Any]:
    """The JSON of `fsltrain sweep`."""
    return _run(Call(), c.fsltrain_sweep, *arguments.job(config, settings), _card(gpu))


def train(
    config: Path | None = None,
    settings: Settings | None = None,
    resume: bool = False,
    on_step: Callable[[dict[str, float]], object] | None = None,
) -> dict[str, Any]:
    """Trains as `fsltrain train` does, and gives its JSON.

    `on_step` gets a dict of each step's `step`, `loss`, `accuracy` and `lr`. Ctrl-C, or an exception from
    `on_step`, is raised once the run is saved, and `resume=True` goes on from there.
    """
    if on_step is not None and not callable(on_step):
        raise Error(f"on_step must be a function, not {type(on_step).__name__}")
    return _run(Call(on_step), c.fsltrain_train, *arguments.job(config, settings), bool(resume))
