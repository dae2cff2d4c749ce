"""Decoding, resizing and augmentation against Pillow and torchvision.

FSL_IMAGES may name a folder of more images to hold to Pillow's pixels.
"""

import contextlib
import io
import itertools
import os
import shutil
import struct
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
import torch
from PIL import Image, ImageOps
from torchvision import transforms
from torchvision.transforms import functional

TESTS = Path(__file__).resolve().parents[1]
PIXELS = Path(os.environ.get("FSL_BUILD_DIR", TESTS.parent / "build")) / "tests" / "data" / "pixels"
SQUASH, CROP, PAD = range(3)


def run(action: str, shape: tuple[int, ...], *rest: object, given: bytes = b"") -> bytes:
    command = [PIXELS, action, *map(str, (*shape, *rest))]
    return subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True).stdout


def array(image: Image.Image) -> np.ndarray:
    return np.atleast_3d(np.asarray(image)).astype(int)


def difference(ours: bytes, theirs: Image.Image) -> int:
    expected = array(theirs)
    return int(np.abs(np.frombuffer(ours, np.uint8).reshape(expected.shape) - expected).max())


def load_difference(path: Path, theirs: Image.Image, fit: int = SQUASH, margin: float = 1) -> int:
    return difference(run("load", array(theirs).shape, fit, margin, 0, 0, 0, path), theirs)


def change(image: Image.Image, action: str, *rest: object) -> bytes:
    return run(action, array(image).shape, *rest, given=image.tobytes())


def noise(height: int, width: int, mode: str = "RGB") -> Image.Image:
    shape = height, width, 4 if mode in ("LA", "RGBA") else 3
    values = np.random.default_rng([height, width]).integers(0, 256, shape, np.uint8)
    return Image.fromarray(values).convert(mode)


def as_documented(path: Path) -> Image.Image:
    """Pillow's pixels, set upright, with 16 bits scaled and what is transparent on white."""
    with Image.open(path) as stored:
        image = ImageOps.exif_transpose(stored)
    key = image.info.get("transparency")
    depth = path.read_bytes()[24] if stored.format == "PNG" else 8
    if image.mode.startswith("I"):
        deep = np.asarray(image)
        return Image.fromarray(np.where(deep == key, 255, deep >> 8).astype(np.uint8)).convert("RGB")
    # Pillow compares a transparent colour of another depth with pixels that it has already made 8-bit.
    if key is not None and image.mode == "L":
        image.info["transparency"] = key * 255 // (2**depth - 1)
    if key is not None and image.mode == "RGB" and depth == 16:
        image.info["transparency"] = tuple(value >> 8 for value in key)
    clear = image.convert("RGBA")
    return Image.composite(clear, Image.new("RGBA", image.size, "white"), clear).convert("RGB")


def require_pillows_pixels(paths: list[Path], jpeg_levels: int = 2) -> None:
    assert paths
    wrong = {}
    for path, mode in itertools.product(paths, ("RGB", "L")):
        levels = load_difference(path, as_documented(path).convert(mode))
        if levels > (jpeg_levels if path.read_bytes().startswith(b"\xff\xd8") else 0):
            wrong[path.name, mode] = levels
    assert not wrong


def test_fixtures_decode_to_pillows_pixels() -> None:
    beyond_pillow = {"three-bands.tiff", "unused-alpha.bmp"}
    folders = "bilevel", "clear", "colour", "dim", "grey", "patched"
    fixtures = [path for folder in folders for path in (TESTS / "data" / "fixtures" / folder).iterdir()]
    require_pillows_pixels([path for path in fixtures if path.name not in beyond_pillow])


def test_noise_decodes_to_pillows_pixels(tmp_path: Path) -> None:
    forms = [("jpg", "RGB", {"subsampling": s, "progressive": p}) for s in range(3) for p in (False, True)]
    forms += [("jpg", "CMYK", {}), ("png", "P", {}), ("tiff", "RGB", {"compression": "tiff_adobe_deflate"})]
    forms += [("bmp", mode, {}) for mode in ("1", "L", "P", "RGB")] + [
        ("tiff", "1", {"compression": "group4"})
    ]
    forms += [(extension, mode, {}) for extension in ("png", "tiff") for mode in ("LA", "RGBA")]
    forms += [
        ("tiff", "CMYK", {}),
        ("tiff", "RGB", {"compression": "jpeg"}),
        ("tiff", "L", {"big_tiff": True}),
        ("tiff", "YCbCr", {"compression": "jpeg"}),
        ("tiff", "P", {}),
        ("gif", "L", {}),
        ("gif", "P", {"transparency": 11, "interlace": False}),
    ]
    forms += [
        ("webp", mode, {"lossless": lossless}) for mode in ("RGB", "RGBA") for lossless in (False, True)
    ]
    for i, (extension, mode, options) in enumerate(forms):
        noise(37, 53, mode).save(tmp_path / f"{i}.{extension}", **options)
    require_pillows_pixels(list(tmp_path.iterdir()))


def test_a_gifs_first_frame_lies_on_its_canvas(tmp_path: Path) -> None:
    for name, options in ("opaque", {}), ("clear", {"transparency": 11}):
        stream = io.BytesIO()
        noise(20, 30, "P").save(stream, "GIF", **options)
        content = stream.getvalue().replace(
            b"," + struct.pack("<4H", 0, 0, 30, 20), b"," + struct.pack("<4H", 5, 3, 30, 20)
        )
        (tmp_path / f"{name}.gif").write_bytes(content[:6] + struct.pack("<2H", 50, 21) + content[10:])
    require_pillows_pixels(list(tmp_path.iterdir()))


def load(path: Path, shape: tuple[int, ...], low: float = 0, high: float = 0) -> np.ndarray:
    return np.frombuffer(run("load", shape, SQUASH, 1, low, high, 0, path), np.uint8).reshape(shape)


LAYOUTS = [
    {"rowsperstrip": 7},
    {"tile": (16, 32)},
    {"tile": (48, 48), "compression": "zlib", "byteorder": ">"},
]


@pytest.mark.parametrize("kind", ["u1", "u2", "u4", "i1", "i2", "i4", "f2", "f4", "f8"])
def test_tiff_samples_are_tifffiles(tmp_path: Path, kind: str) -> None:
    path = tmp_path / "noise.tif"
    least, most = (-3, 3) if kind[0] == "f" else (np.iinfo(kind).min, np.iinfo(kind).max)
    low, high = (0, 255) if kind == "u1" else (0.9 * least + 0.1 * most, 0.8 * most)
    forms = [("minisblack", 1), ("minisblack", 3), ("rgb", 3), ("rgb", 5)]
    for (photometric, bands), planes, layout in itertools.product(forms, ("contig", "separate"), LAYOUTS):
        values = np.random.default_rng(bands).uniform(least, most, (37, 53, bands)).astype(kind)
        stored = (
            values[..., 0] if bands == 1 else values.transpose(2, 0, 1) if planes == "separate" else values
        )
        shape = {} if bands == 1 else {"planarconfig": planes}
        extra = {"extrasamples": ["unspecified"] * 2} if bands == 5 else {}
        tifffile.imwrite(path, stored, photometric=photometric, **shape, **extra, **layout)
        assert np.array_equal(tifffile.imread(path), stored)
        colours = values[..., :3]
        expected = np.floor((colours.astype(float) - low) * 255 / (high - low) + 0.5).clip(0, 255)
        assert np.array_equal(load(path, colours.shape, low, high), expected), (
            photometric,
            bands,
            planes,
            layout,
        )
        if kind == "u2":
            assert np.array_equal(load(path, colours.shape), colours >> 8)


def test_tiled_tiffs_of_each_colour_space_are_pillows(tmp_path: Path) -> None:
    random = np.random.default_rng(0)
    values = random.integers(0, 256, (37, 53, 4), np.uint8)
    forms = [
        (values, {"photometric": "separated"}),
        (values, {"photometric": "rgb", "extrasamples": ["unassalpha"]}),
        (values[..., :2], {"photometric": "minisblack", "extrasamples": ["unassalpha"]}),
        (
            values[..., 0],
            {"photometric": "palette", "colormap": random.integers(0, 65536, (3, 256), np.uint16)},
        ),
        (values[..., 0] > 99, {"photometric": "miniswhite"}),
    ]
    for i, (pixels, options) in enumerate(forms):
        tifffile.imwrite(tmp_path / f"{i}.tif", pixels, tile=(16, 48), **options)
    require_pillows_pixels(list(tmp_path.iterdir()))


def refusal(path: Path) -> str:
    command = [PIXELS, "load", *map(str, (8, 8, 3, SQUASH, 1, 0, 0, 0, path))]
    return subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True).stderr


@pytest.mark.parametrize(
    "shape, axes",
    [
        ((9, 12, 5), None),
        ((9, 12, 2), None),
        ((5, 9, 12), None),
        ((9, 12, 3), None),
        ((2, 9, 12), "CYX"),
        ((9, 12, 6), "YXZ"),
    ],
)
def test_an_array_whose_bands_lie_on_pages_is_refused(
    tmp_path: Path, shape: tuple[int, ...], axes: str | None
) -> None:
    metadata = {"axes": axes} if axes else {}
    tifffile.imwrite(
        tmp_path / "a.tif", np.zeros(shape, np.uint8), photometric="minisblack", metadata=metadata
    )
    assert f"an array of shape {list(shape)}" in refusal(tmp_path / "a.tif")


@pytest.mark.parametrize(
    "shape, axes", [((9, 12, 1), None), ((1, 9, 12), None), ((2, 9, 12, 3), None), ((5, 9, 12), "ZYX")]
)
def test_an_array_of_whole_pictures_gives_the_first(
    tmp_path: Path, shape: tuple[int, ...], axes: str | None
) -> None:
    values = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", values, metadata={"axes": axes} if axes else {})
    first = np.atleast_3d(values if shape[0] == 9 else values[0])
    assert np.array_equal(load(tmp_path / "a.tif", first.shape), first)


@pytest.mark.parametrize("kind", ["u1", "u2"])
def test_opencvs_tiffs_keep_their_alpha(tmp_path: Path, kind: str) -> None:
    values = np.random.default_rng(0).integers(0, np.iinfo(kind).max, (9, 12, 4), kind)
    cv2.imwrite(tmp_path / "clear.tif", values)
    with Image.open(tmp_path / "clear.tif") as image:
        assert image.mode == "RGBA"
    require_pillows_pixels([tmp_path / "clear.tif"])


def test_lab_tiffs_are_pillows(tmp_path: Path) -> None:
    signed = np.random.default_rng(0).integers(0, 256, (150, 150, 3), np.uint8)
    signed[:2, :2] = [[(0, 0, 0), (255, 0, 0)], [(255, 127, 127), (0, 128, 128)]]
    image = Image.frombytes("LAB", (150, 150), signed.tobytes())
    image.save(tmp_path / "pillow.tif")
    tifffile.imwrite(tmp_path / "16.tif", signed.astype(np.uint16) << 8, photometric="cielab", tile=(16, 32))
    tifffile.imwrite(tmp_path / "icc.tif", signed ^ np.uint8([0, 128, 128]), photometric="icclab")
    with Image.open(tmp_path / "pillow.tif") as saved:
        theirs = saved.convert("RGB")
    for path in tmp_path.iterdir():
        assert difference(load(path, signed.shape, 0, 1000).tobytes(), theirs) <= 1, path.name


def test_a_gap_in_a_measurement_is_black(tmp_path: Path) -> None:
    tifffile.imwrite(tmp_path / "gaps.tif", np.array([[np.nan, np.inf, -np.inf, 0.2]], np.float32))
    assert load(tmp_path / "gaps.tif", (1, 4, 1), 0, 1).ravel().tolist() == [0, 255, 0, 51]


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 2}], ids=str)
def test_a_damaged_jpeg_that_pillow_uses_gives_its_pixels(tmp_path: Path, options: dict[str, object]) -> None:
    stream = io.BytesIO()
    noise(37, 53).save(stream, "JPEG", **options)
    whole = stream.getvalue()
    used = []
    for at in range(whole.index(b"\xff\xda") + 20, len(whole) - 2, 97):
        for i, rest in enumerate([whole[-2:], whole[at + 30 :], b"\xff\0" * 4 + whole[at:], b""]):
            path = tmp_path / f"{at}-{i}.jpg"
            path.write_bytes(whole[:at] + rest)
            with contextlib.suppress(OSError):
                as_documented(path)
                used.append(path)
    assert len(used) > 10
    # Versions of libjpeg-turbo smooth the blocks of missing scans differently.
    require_pillows_pixels(used, jpeg_levels=4 if "progressive" in options else 2)


@pytest.mark.skipif(not shutil.which("heif-enc"), reason="libheif's tools are missing")
@pytest.mark.parametrize("options", [[], ["--avif"]], ids=str)
@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L"])
def test_heic_and_avif_are_as_libheifs_tools_give_them(tmp_path: Path, options: list[str], mode: str) -> None:
    noise(9, 13, mode).resize((131, 90), Image.Resampling.BICUBIC).save(tmp_path / "source.png")
    name = "photo.avif" if options else "photo.heic"
    subprocess.run(["heif-enc", *options, "source.png", "-o", name], cwd=tmp_path, check=True)
    subprocess.run([shutil.which("heif-dec") or "heif-convert", name, "theirs.png"], cwd=tmp_path, check=True)
    assert load_difference(tmp_path / name, as_documented(tmp_path / "theirs.png")) <= 2


@pytest.mark.skipif(not shutil.which("heif-enc"), reason="libheif's tools are missing")
@pytest.mark.parametrize("turns", [1, 2])
def test_a_heic_is_turned_as_it_says(tmp_path: Path, turns: int) -> None:
    image = noise(4, 6, "L").convert("RGB").resize((96, 64), Image.Resampling.BICUBIC)
    image.save(tmp_path / "source.png")
    path = tmp_path / "photo.heic"
    subprocess.run(["heif-enc", "-q", "100", "source.png", "-o", path], cwd=tmp_path, check=True)
    # The tool writes no rotation, so one takes the place of a property that the decoder can do without.
    path.write_bytes(path.read_bytes().replace(b"pixi\0", b"irot" + bytes([turns])))
    assert load_difference(path, image.rotate(90 * turns, expand=True)) <= 3


def with_a_gain_map_item(heic: bytes) -> bytes:
    """Adds an item of type tmap, which the Exif item describes too. So that no offset moves, the longer
    table of items goes to the end of the file, and the old one is left as free space."""
    start = heic.index(b"meta") - 4
    meta = bytearray(heic[start : start + int.from_bytes(heic[start : start + 4])])

    def extend(tail: bytes, count_at: int, *nested: bytes) -> None:
        boxes = [meta.index(kind) - 4 for kind in (b"meta", *nested)]
        end = boxes[-1] + int.from_bytes(meta[boxes[-1] : boxes[-1] + 4])
        meta[boxes[-1] + count_at] += 1
        meta[end:end] = tail
        for at in boxes:
            meta[at : at + 4] = (int.from_bytes(meta[at : at + 4]) + len(tail)).to_bytes(4)

    item = 99
    extend(struct.pack(">I4sB3xH2x4sx", 21, b"infe", 2, item, b"tmap"), 13, b"iinf")
    extend(item.to_bytes(2), 11, b"iref", b"cdsc")
    return heic.replace(b"meta", b"free", 1) + meta


@pytest.mark.skipif(not shutil.which("heif-enc"), reason="libheif's tools are missing")
def test_a_recent_phones_heic_is_not_called_damaged(tmp_path: Path) -> None:
    exif = Image.Exif()
    exif[0x10F] = "a phone"
    noise(64, 64).save(tmp_path / "source.jpg", exif=exif)
    subprocess.run(["heif-enc", "source.jpg", "-o", "plain.heic"], cwd=tmp_path, check=True)
    plain = (tmp_path / "plain.heic").read_bytes()
    (tmp_path / "hdr.heic").write_bytes(with_a_gain_map_item(plain))
    if message := refusal(tmp_path / "hdr.heic"):
        assert "need libheif 1.18" in message and "remove" not in message
    else:
        assert np.array_equal(*(load(tmp_path / name, (64, 64, 3)) for name in ("hdr.heic", "plain.heic")))
    (tmp_path / "cut.heic").write_bytes(plain[:100])
    assert "is damaged" in refusal(tmp_path / "cut.heic")


def opens(path: Path) -> bool:
    try:
        with Image.open(path):
            return True
    except OSError:
        return False


@pytest.mark.skipif("FSL_IMAGES" not in os.environ, reason="FSL_IMAGES names no folder")
def test_other_images_decode_to_pillows_pixels() -> None:
    require_pillows_pixels([path for path in Path(os.environ["FSL_IMAGES"]).rglob("*") if opens(path)])


def fitted(image: Image.Image, size: int, fit: int, margin: float) -> Image.Image:
    scaled = int(size * margin)
    if fit == PAD:
        image = ImageOps.contain(image, (scaled, scaled), Image.Resampling.BILINEAR)
    else:
        image = functional.resize(image, [scaled, scaled] if fit == SQUASH else [scaled])
    return functional.center_crop(image, [size, size])


@pytest.mark.parametrize("fit", [SQUASH, CROP, PAD])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_resizing_is_exact(tmp_path: Path, fit: int, orientation: int) -> None:
    random = np.random.default_rng([fit, orientation])
    path = tmp_path / "noise.png"
    exif = Image.Exif()
    exif[0x112] = orientation
    for margin, mode in itertools.product((1, 1.15, 1.5), ("RGB", "L")):
        height, width, size = map(int, np.exp(random.uniform(np.log(15), np.log(400), 3)))
        noise(height, width).save(path, exif=exif)
        theirs = fitted(as_documented(path).convert(mode), size, fit, margin)
        assert load_difference(path, theirs, fit, margin) == 0, (height, width, size, margin, mode)


@pytest.mark.parametrize("subsampling", range(3))
def test_decoding_only_a_jpegs_centre_changes_no_pixel(tmp_path: Path, subsampling: int) -> None:
    random = np.random.default_rng(subsampling)
    for margin in np.linspace(1, 4, 12):
        height, width = map(int, random.integers(40, 300, 2))
        noise(height, width).save(tmp_path / "noise.jpg", subsampling=subsampling)
        whole = Image.fromarray(load(tmp_path / "noise.jpg", (height, width, 3)))
        assert load_difference(tmp_path / "noise.jpg", fitted(whole, 32, CROP, margin), CROP, margin) == 0


@pytest.mark.skipif(not shutil.which("cjpeg"), reason="cjpeg is missing")
@pytest.mark.parametrize(
    "sampling",
    [
        "1x1",
        "2x1",
        "1x2",
        "2x2",
        "4x1",
        "1x4",
        "4x2",
        "2x4",
        "3x1",
        "3x2",
        "2x2,2x1,1x2",
        "2x2,1x2,1x1",
        "1x1,2x2,1x1",
    ],
)
def test_the_centre_of_a_draft_is_right_in_every_sampling(tmp_path: Path, sampling: str) -> None:
    noise(200, 330).save(tmp_path / "noise.ppm")
    subprocess.run(
        ["cjpeg", "-sample", sampling, "-outfile", "noise.jpg", "noise.ppm"], cwd=tmp_path, check=True
    )
    for size in 6, 12, 24, 48:
        with Image.open(tmp_path / "noise.jpg") as image:
            image.draft("RGB", (4 * size, 4 * size))
            theirs = fitted(image, size, CROP, 2)
        assert (
            difference(run("load", (size, size, 3), CROP, 2, 0, 0, 1, tmp_path / "noise.jpg"), theirs) <= 1
        ), size


@pytest.mark.parametrize(("size", "divisor"), [(20, 8), (21, 4), (40, 4), (80, 2), (81, 1)])
def test_a_draft_is_pillows_and_keeps_twice_the_size(tmp_path: Path, size: int, divisor: int) -> None:
    noise(320, 480).save(tmp_path / "noise.jpg")
    with Image.open(tmp_path / "noise.jpg") as image:
        image.draft("RGB", (2 * size, 2 * size))
        assert image.height == 320 // divisor
        theirs = functional.resize(image, [size, size])
    assert difference(run("load", (size, size, 3), SQUASH, 1, 0, 0, 1, tmp_path / "noise.jpg"), theirs) <= 1


@pytest.mark.parametrize("stored", [(1, 1), (1, 90), (90, 1), (2, 3), (900, 1200)])
def test_squashing_to_a_rectangle_is_exact(tmp_path: Path, stored: tuple[int, int]) -> None:
    noise(*stored).save(tmp_path / "noise.bmp")
    assert load_difference(tmp_path / "noise.bmp", functional.resize(noise(*stored), [20, 33])) == 0


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_each_augmentation_is_exact(mode: str) -> None:
    image = noise(45, 70, mode)
    for box in (0, 0, 45, 70), (7, 11, 30, 52), (40, 3, 5, 9):
        assert (
            difference(change(image, "crop", *box, 24, 32), functional.resized_crop(image, *box, [24, 32]))
            == 0
        )
    adjusters = functional.adjust_brightness, functional.adjust_contrast, functional.adjust_saturation
    for (i, adjust), factor in itertools.product(enumerate(adjusters), (0.6, 0.937, 1, 1.4)):
        assert difference(change(image, "adjust", i, factor), adjust(image, factor)) == 0
    for turns, flip, vflip in itertools.product(range(4), range(2), range(2)):
        theirs = image.rotate(90 * turns, expand=True)
        theirs = functional.hflip(theirs) if flip else theirs
        theirs = functional.vflip(theirs) if vflip else theirs
        assert difference(change(image, "turn", turns, flip, vflip), theirs) == 0


DRAWS = 3000


def require_same_distributions(ours: np.ndarray, theirs: np.ndarray) -> None:
    """Kolmogorov and Smirnov's test on each column, at a level of one in a million."""
    for a, b in zip(np.sort(ours.T), np.sort(theirs.T), strict=True):
        values = np.union1d(a, b)
        gap = np.abs(np.searchsorted(a, values, "right") - np.searchsorted(b, values, "right")).max() / DRAWS
        assert gap < 2.7 * np.sqrt(2 / DRAWS)


@pytest.mark.parametrize(
    "height, width, area", [(300, 400, (0.08, 1)), (200, 60, (0.5, 0.9)), (9, 200, (0.08, 1))]
)
def test_crop_boxes_are_drawn_as_torchvision_draws_them(
    height: int, width: int, area: tuple[float, float]
) -> None:
    torch.manual_seed(0)
    image = Image.new("L", (width, height))
    theirs = [transforms.RandomResizedCrop.get_params(image, area, (3 / 4, 4 / 3)) for _ in range(DRAWS)]
    ours = np.frombuffer(run("boxes", (height, width, 1), DRAWS, *area), np.intc).reshape(DRAWS, 4)
    require_same_distributions(ours, np.array(theirs))


def test_jitter_is_drawn_as_torchvision_draws_it() -> None:
    torch.manual_seed(0)
    image = noise(2, 2)
    jitter = transforms.ColorJitter(0.4, 0.4, 0.4)
    theirs = [array(jitter(image)).ravel() for _ in range(DRAWS)]
    ours = np.frombuffer(change(image, "jitters", DRAWS), np.uint8).reshape(DRAWS, -1)
    require_same_distributions(ours, np.array(theirs))
