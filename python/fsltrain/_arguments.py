"""Python's values as the library's arguments."""

import io
import json
import os
import sys
from collections.abc import Iterable, Mapping
from ctypes import Array, c_char_p, c_ssize_t
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _library as lib
from ._calls import Error

Path: TypeAlias = str | os.PathLike[str]
Settings: TypeAlias = Mapping[str, object]
Images: TypeAlias = Iterable[Path | bytes | ArrayLike]

_EXIF_ORIENTATION = 0x0112
_MOST_CHANNELS = 4


def _kind(value: object) -> str:
    return type(value).__name__


def text(value: object, name: str) -> bytes:
    if not isinstance(value, str):
        raise Error(f"{name} must be a str, not {_kind(value)}")
    if "\0" in value:
        raise Error(f"{name} holds a null character; remove it")
    try:
        return os.fsencode(value)
    except UnicodeError as cause:
        raise Error(f"{name} is no valid text ({cause})") from None


def path(value: object, name: str) -> bytes:
    if not isinstance(value, str | os.PathLike):
        raise Error(f"{name} must be a path, not {_kind(value)}")
    return text(os.fsdecode(value), name)


def texts(values: list[bytes]) -> Array[c_char_p]:
    """It ends with NULL."""
    return (c_char_p * (len(values) + 1))(*values)


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _setting(key: str, value: object) -> bytes:
    """A text is taken as --set takes it, and anything else is written as JSON, which is YAML."""
    value = _plain(value)
    try:
        written = value if isinstance(value, str) else json.dumps(value, default=_plain, ensure_ascii=False)
    except (TypeError, ValueError):
        raise Error(f"settings: {key} must be a number, a text or a list, not {_kind(value)}") from None
    return text(f"{key}={written}", f"settings: {key}")


def job(config: Path | None, settings: Settings | None) -> tuple[bytes | None, Array[c_char_p]]:
    if isinstance(config, Mapping):
        raise Error("config is the path of a YAML file; give a dict as settings=")
    if not isinstance(settings, Mapping | None):
        raise Error(f'settings must be a dict such as {{"data.image_size": 224}}, not {_kind(settings)}')
    sets = [_setting(key, value) for key, value in (settings or {}).items()]
    return None if config is None else path(config, "config"), texts(sets)


def _array(value: object, name: str, wanted: str) -> NDArray[Any]:
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as cause:
        raise Error(f"{name} must be {wanted} ({cause})") from None
    if array.ndim == 0:
        raise Error(f"{name} must be {wanted}, not {_kind(value)}")
    if array.dtype != np.uint8:
        raise Error(
            f"{name} is {array.dtype}, and must be uint8, from 0 to 255; "
            "fsltrain scales and normalises it, so leave out ToTensor and Normalize"
        )
    return array


def _from_pillow(image: Any) -> bytes | NDArray[Any]:
    """What a file of this image would give."""
    if image.getexif().get(_EXIF_ORIENTATION, 1) != 1:
        from PIL import ImageOps

        image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        encoded = io.BytesIO()
        image.save(encoded, "TIFF", compression="raw")
        return encoded.getvalue()
    if "transparency" in image.info or image.mode not in ("L", "LA", "RGB", "RGBA"):
        image = image.convert("RGBA")
    return np.asarray(image)


def _is_pillow(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("PIL.Image"), "Image", ()))


def _describe(image: object, name: str, copies: bool) -> tuple[lib.Image, object]:
    """The first points into the second."""
    out = lib.Image()
    if _is_pillow(image):
        try:
            image = _from_pillow(image)
        except (OSError, ValueError) as cause:
            raise Error(f"{name}: Pillow cannot read it ({cause})") from None
    if isinstance(image, str | os.PathLike):
        out.path = path(image, name)
    elif isinstance(image, bytes | bytearray | memoryview):
        out.bytes = image = bytes(image)
        out.size = len(image)
    else:
        image = _array(image, name, "a path, bytes, a Pillow image or an array")
        if image.ndim not in (2, 3):
            raise Error(
                f"{name} is {list(image.shape)}, and must be [height, width] or [height, width, channels]"
            )
        image = np.atleast_3d(image.copy() if copies else image)
        out.pixels = image.ctypes.data
        out.height, out.width, out.channels = image.shape
        out.strides = (c_ssize_t * 3)(*image.strides)
    return out, image


def _is_one_image(value: object) -> bool:
    """Its rows would pass for narrow grey images."""
    shape: tuple[int, ...] = getattr(value, "shape", ())
    is_array = len(shape) == 2 or (len(shape) == 3 and shape[2] <= _MOST_CHANNELS)
    return (
        is_array or _is_pillow(value) or isinstance(value, str | os.PathLike | bytes | bytearray | memoryview)
    )


def is_listed(values: object) -> bool:
    """A set has no order, and a dict would give its keys."""
    return isinstance(values, Iterable) and not isinstance(values, set | frozenset | Mapping)


class ImageList:
    """It keeps alive what the library will read."""

    def __init__(self, images: Images) -> None:
        if _is_one_image(images) or not is_listed(images):
            raise Error(f"images must be a sequence of images, not {_kind(images)}; for one, write [image]")
        shape: tuple[int, ...] = getattr(images, "shape", ())
        if len(shape) == 3 and 3 <= shape[0] <= _MOST_CHANNELS:
            raise Error(
                f"images is {list(shape)}, which may be one image or {shape[0]} grey ones; for one, put the "
                "channels last and write [image], and for grey ones write list(images)"
            )
        # An iterator may use one buffer for all, as a camera's does.
        copies = not isinstance(images, list | tuple | np.ndarray)
        self._kept = [_describe(image, f"images[{i}]", copies) for i, image in enumerate(images)]
        self.count = len(self._kept)
        self.array = (lib.Image * self.count)(*(described for described, _ in self._kept))


def batch(pixels: ArrayLike) -> tuple[lib.Pixels, NDArray[np.uint8]]:
    """The first points into the second."""
    array = _array(pixels, "pixels", "an array of [images, height, width, channels]")
    if array.ndim != 4:
        raise Error(f"pixels is {list(array.shape)}, and must be [images, height, width, channels]")
    array = np.ascontiguousarray(array)
    return lib.Pixels(array.ctypes.data, *array.shape), array
