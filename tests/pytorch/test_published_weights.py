"""Published weights give their own libraries' features, in fsltrain and in its export. They are
downloaded, into FSL_MODELS if that names a folder to keep it in."""

import os
import subprocess
from pathlib import Path

import pytest
import timm
import torch
import transformers
from embedding import HALVES, IMAGENET, assert_close, embed, exported, photo
from huggingface_hub import hf_hub_download
from torch_networks import TIMM_NAMES

pytestmark = pytest.mark.skipif("FSL_THOROUGH" not in os.environ, reason="only with FSL_THOROUGH")
FETCH = Path(__file__).resolve().parents[2] / "models" / "fetch.sh"


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return Path(os.environ.get("FSL_MODELS") or tmp_path_factory.mktemp("models")).resolve()


def fetched(models, name):
    subprocess.run([FETCH, name, models], check=True)
    return models / f"{name}.safetensors"


def timms(name, weights, **options):
    overlay = {"file": weights}
    return timm.create_model(
        TIMM_NAMES[name], True, pretrained_cfg_overlay=overlay, num_classes=0, **options
    ).eval()


def assert_gives(folder, weights, size, expected):
    """Each feature is held to 1e-4 of the largest, besides the whole vector's error."""
    for run in (embed, exported):
        ours = run(folder, weights, f"data.image_size={size}")
        error = ours - expected
        print(
            run.__name__, size, f"relative {error.norm() / expected.norm():.1e}, most {error.abs().max():.1e}"
        )
        assert_close(ours, expected)
        assert error.abs().max() <= 1e-4 * expected.abs().max()


@torch.no_grad()
@pytest.mark.parametrize("size", [[224, 224], [161, 267]], ids=str)
@pytest.mark.parametrize("name", ["convnext-tiny", "efficientnet-b0", "mobilenetv3-large"])
def test_a_convolutional_network_is_timms(tmp_path, models, name, size):
    weights = fetched(models, name)
    assert_gives(tmp_path, weights, size, timms(name, weights)(photo(tmp_path, *size)))


@torch.no_grad()
@pytest.mark.parametrize("size", [[224, 224], [168, 266]], ids=str)
def test_dinov2_is_timms(tmp_path, models, size):
    weights = fetched(models, "dinov2-small")
    assert_gives(
        tmp_path, weights, size, timms("dinov2-small", weights, img_size=size)(photo(tmp_path, *size))
    )


@torch.no_grad()
@pytest.mark.parametrize(
    ("repository", "side", "normalization"),
    [
        ("google/vit-base-patch16-224", 224, HALVES),
        ("facebook/dinov2-small", 518, IMAGENET),
        ("facebook/dinov2-base", 518, IMAGENET),
    ],
)
def test_a_hub_folder_is_transformers(tmp_path, models, repository, side, normalization):
    folder = models / repository
    for name in ("config.json", "preprocessor_config.json", "model.safetensors"):
        hf_hub_download(repository, name, local_dir=folder)
    model = transformers.AutoModel.from_pretrained(folder).eval()
    expected = model(photo(tmp_path, side, side, normalization)).last_hidden_state[:, 0]
    assert_gives(tmp_path, folder, side, expected)
    if "google" in repository:  # the bare file must not get ImageNet's mean, or timm's epsilon
        assert_close(embed(tmp_path, fetched(models, "vit-base"), "data.image_size=224"), expected)
