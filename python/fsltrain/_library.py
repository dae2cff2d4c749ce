"""<fsltrain.h>, as ctypes states it. ctypes lets go of the interpreter's lock for each call."""

import ctypes
import os
from ctypes import CFUNCTYPE, POINTER, Structure, c_char_p, c_double, c_float, c_int, c_size_t, c_void_p
from pathlib import Path

BAD_INPUT = 2
NOTE, WARNING, WORKING, STEP = range(4)


class Event(Structure):
    _fields_ = [
        ("kind", c_int),
        ("text", c_char_p),
        ("step", c_int),
        ("loss", c_double),
        ("accuracy", c_double),
        ("lr", c_double),
    ]


Listener = CFUNCTYPE(c_int, POINTER(Event))


class Report(Structure):
    _fields_ = [("listen", Listener), ("context", c_void_p), ("message", ctypes.c_char * 2048)]


class Image(Structure):
    _fields_ = [
        ("path", c_char_p),
        ("bytes", c_char_p),
        ("size", c_size_t),
        ("pixels", c_void_p),
        ("height", c_size_t),
        ("width", c_size_t),
        ("channels", c_size_t),
        ("strides", POINTER(ctypes.c_ssize_t)),
    ]


class Answers(Structure):
    _fields_ = [
        ("images", c_size_t),
        ("classes", c_size_t),
        ("names", POINTER(c_char_p)),
        ("best", POINTER(c_size_t)),
        ("scores", POINTER(c_float)),
        ("distances", POINTER(c_float)),
    ]


class Pixels(Structure):
    _fields_ = [
        ("bytes", c_void_p),
        ("images", c_size_t),
        ("height", c_size_t),
        ("width", c_size_t),
        ("channels", c_size_t),
    ]


class Batch(Structure):
    _fields_ = [
        ("images", c_size_t),
        ("width", c_size_t),
        ("features", c_void_p),
        ("gradient", c_void_p),
        ("value", c_double),
    ]


Loss = CFUNCTYPE(c_int, POINTER(Batch))

# The package is an installation prefix. FSLTRAIN_LIBRARY names another library, such as a build folder's.
PREFIX = Path(__file__).resolve().parent
c = ctypes.CDLL(os.environ.get("FSLTRAIN_LIBRARY") or str(PREFIX / "lib" / "libfsltrain.so.0"))


def _declare(name: str, result: type | None, *arguments: type) -> None:
    function = getattr(c, f"fsltrain_{name}")
    function.restype, function.argtypes = result, arguments


_out, _texts, _report = POINTER(c_void_p), POINTER(c_char_p), POINTER(Report)
_images = (c_void_p, POINTER(Image), c_size_t)
_declare("version", c_char_p)
_declare("free", None, c_void_p)
_declare("plan", c_int, _out, c_char_p, _texts, c_char_p, _report)
_declare("sweep", c_int, _out, c_char_p, _texts, c_char_p, _report)
_declare("train", c_int, _out, c_char_p, _texts, c_int, _report)
_declare("classifier_open", c_int, _out, c_char_p, c_char_p, _texts, _report)
_declare("classifier_close", None, c_void_p)
_declare("classifier_width", c_size_t, c_void_p)
_declare("classifier_embed", c_int, *_images, c_void_p, _report)
_declare("classifier_predict", c_int, *_images, _out, _report)
_declare("classifier_enroll", c_int, *_images, _texts, _report)
_declare("classifier_remove", c_int, c_void_p, c_char_p, _report)
_declare("classifier_save", c_int, c_void_p, c_char_p, _report)
_declare("classifier_export", c_int, c_void_p, c_char_p, c_int, _report)
_declare("trainer_open", c_int, _out, c_char_p, _texts, _report)
_declare("trainer_close", None, c_void_p)
_declare("trainer_width", c_size_t, c_void_p)
_declare("trainer_peak_bytes", c_size_t, c_void_p)
_declare("trainer_step", c_int, c_void_p, POINTER(Pixels), Loss, _report)
_declare("trainer_embed", c_int, c_void_p, POINTER(Pixels), c_void_p, _report)
_declare("trainer_save", c_int, c_void_p, c_char_p, _report)
