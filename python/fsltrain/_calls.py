"""One call of the library: its errors, warnings and interruptions become Python's."""

import atexit
import inspect
import logging
import os
import threading
import time
import warnings
from collections.abc import Callable, Generator
from ctypes import c_void_p
from typing import Any, ClassVar, Self

from . import _library as lib

_log = logging.getLogger("fsltrain")


class Error(Exception):
    """A failure, with the command's message. `status` is the command's exit status: 2 for bad input, 3 for a
    job that does not fit in memory, and otherwise 1."""

    def __init__(self, message: str, status: int = lib.BAD_INPUT) -> None:
        super().__init__(message)
        self.status = status


class Warning(UserWarning):
    """The category of what the command prints as warnings. Its notes go to the logger `fsltrain`."""


Error.__module__ = Warning.__module__ = "fsltrain"


def _warn(text: str) -> None:
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(text, Warning, stacklevel=level)


class _Exit:
    """Python drops its daemon threads at exit, but one that is in C would go on, and crash the process when
    it called back. So their calls are stopped first. That must follow every exit handler, since those may
    still give threads work; `atexit` lets go of its handlers once it has run them all."""

    calls_under_way: ClassVar[set[object]] = set()
    _thread: ClassVar[int | None] = None
    _PATIENCE_SECONDS = 5  # a call may be waiting in a callback for something that will never come

    _is_due = False  # a child of multiprocessing lets go of its parent's handlers without running them

    def __call__(self) -> None:
        self._is_due = True

    def __del__(self) -> None:
        if self._is_due:
            _Exit._thread = threading.get_ident()
            deadline = time.monotonic() + self._PATIENCE_SECONDS
            while self.calls_under_way and time.monotonic() < deadline:
                time.sleep(0.01)

    @classmethod
    def end_other_thread(cls) -> None:
        if cls._thread not in (None, threading.get_ident()):
            raise SystemExit


atexit.register(_Exit())
os.register_at_fork(after_in_child=_Exit.calls_under_way.clear)


def _serve(function: Callable[[Any], None], raised: list[BaseException]) -> Generator[int, Any, None]:
    while True:
        try:
            while True:
                argument = yield len(raised)
                function(argument.contents)
        except GeneratorExit:
            raise
        except BaseException as exception:
            raised.append(exception)


class Call:
    """An exception cannot pass through C, so one from a callback stops the work and is raised after it."""

    def __init__(self, on_step: Callable[[dict[str, float]], object] | None = None) -> None:
        self._on_step = on_step
        self._raised: list[BaseException] = []

    def guard(self, function: Callable[[Any], None]) -> Callable[[Any], int]:
        """A Ctrl-C that came while C ran is raised as soon as Python runs again. A plain function would not
        have reached its `try` by then, whereas a generator resumes inside it."""
        server = _serve(function, self._raised)
        next(server)
        return server.send

    def _hear(self, event: lib.Event) -> None:
        _Exit.end_other_thread()
        if event.kind == lib.NOTE:
            _log.info("%s", os.fsdecode(event.text))
        elif event.kind == lib.WARNING:
            _warn(os.fsdecode(event.text))
        elif event.kind == lib.STEP and self._on_step:
            self._on_step({name: getattr(event, name) for name in ("step", "loss", "accuracy", "lr")})

    def __call__(self, function: Callable[..., int], *arguments: object) -> None:
        report = lib.Report(lib.Listener(self.guard(self._hear)))
        try:
            _Exit.calls_under_way.add(self)
            _Exit.end_other_thread()
            status = function(*arguments, report)
        finally:
            _Exit.calls_under_way.discard(self)
        message = os.fsdecode(report.message)
        if self._raised:
            del self._raised[1:]
            if status:
                self._raised[0].add_note(f"fsltrain: {message}")
            raise self._raised.pop()
        if status:
            raise Error(message, status)


class Owned(c_void_p):
    """Something that the library made. It is freed with the last reference, so never during a call."""

    _free: Callable[[c_void_p], None]

    @classmethod
    def freed_by(cls, free: Callable[[c_void_p], None]) -> Self:
        owned = cls()
        owned._free = free
        return owned

    def __del__(self) -> None:
        self._free(self)


class Closable:
    _owned: Owned | None = None

    def _open(self) -> Owned:
        owned = self._owned
        if owned is None:
            raise Error(f"this {type(self).__name__} is closed; make a new one")
        return owned

    def close(self) -> None:
        """Frees its memory, once any calls in other threads have ended."""
        self._owned = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> str:
        raise Error(f"a {type(self).__name__} cannot be copied or pickled; save it, and open that file")
