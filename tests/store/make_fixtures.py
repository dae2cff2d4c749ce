"""Writes the small files of fixtures/ and the fuzzers' seeds, with PyTorch's and safetensors' own writers."""

import zipfile
from collections import OrderedDict
from pathlib import Path

import torch
from safetensors.torch import save_file

FOLDER = Path(__file__).parent / "fixtures"
SEEDS = Path(__file__).parents[1] / "fuzz" / "seeds"


def tensors() -> dict[str, torch.Tensor]:
    """Each float tensor holds 0, 0.5, 1, ... in row-major order, however it is laid out."""
    ramp = torch.arange(24.0).reshape(2, 3, 2, 2) / 2
    return {
        "f32": ramp,
        "f16": ramp.half(),
        "bf16": ramp.bfloat16(),
        "f64": ramp.double(),
        "channels_last": ramp.contiguous(memory_format=torch.channels_last),
        "every_other": (torch.arange(-3.0, 12) / 4)[3::2],
        "counter": torch.tensor(7),
    }


def main() -> None:
    save_file(
        {name: value.contiguous().clone() for name, value in tensors().items()}, FOLDER / "ramps.safetensors"
    )
    torch.save(OrderedDict(tensors()), FOLDER / "ramps.pth")
    parameters = {name: torch.nn.Parameter(value, requires_grad=False) for name, value in tensors().items()}
    wrapped = {"epoch": 3, "history": [0.5, None, True, -(2**40)], "params": {"lr": 0.1}, "model": parameters}
    torch.save(wrapped, FOLDER / "wrapped.pt", pickle_protocol=4)
    with (
        zipfile.ZipFile(FOLDER / "ramps.pth") as stored,
        zipfile.ZipFile(FOLDER / "deflated.pth", "w") as deflated,
    ):
        for name in stored.namelist():
            deflated.writestr(zipfile.ZipInfo(name), stored.read(name), zipfile.ZIP_DEFLATED)
    torch.save({"w": torch.zeros(1)}, FOLDER / "old.pth", _use_new_zipfile_serialization=False)

    for name in ("ramps.pth", "wrapped.pt"):
        stem = Path(name).stem
        with zipfile.ZipFile(FOLDER / name) as archive:
            (SEEDS / "pickle" / f"{stem}.pkl").write_bytes(archive.read(f"{stem}/data.pkl"))
    metadata = {"fsltrain.format": "1", "fsltrain.classes": '["a",[233]]'}
    seed = {"a.b": torch.ones(2, 3), "c": torch.ones(2).half(), "n": torch.tensor(1)}
    save_file(seed, SEEDS / "safetensors" / "named.safetensors", metadata)
    save_file(seed, SEEDS / "safetensors" / "summed.safetensors", metadata | {"fsltrain.crc32": "00000000"})


if __name__ == "__main__":
    main()
