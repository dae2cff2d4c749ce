"""Writes the small files of fixtures/, with PyTorch's and safetensors' own writers."""

import zipfile
from collections import OrderedDict
from pathlib import Path

import torch
from safetensors.torch import save_file

FOLDER = Path(__file__).parent / "fixtures"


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
    save_file({name: value.contiguous().clone() for name, value in tensors().items()}, FOLDER / "ramps.safetensors")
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


if __name__ == "__main__":
    main()
