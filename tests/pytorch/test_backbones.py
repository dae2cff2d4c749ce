"""Today's networks beside timm's and Transformers', with random weights: features, exports and files."""

import cv2
import numpy as np
import pytest
import timm
import torch
import transformers
import yaml
from embedding import HALVES, assert_close, embed, exported, fsltrain, photo
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from steps import THOROUGH
from timm.layers import resample_abs_pos_embed
from torch import nn
from torch_networks import TIMM_NAMES, timm_network

SIZES = {"dinov2": (42, 70), "vit": (32, 80)}
LARGE = ("dinov2-base", "vit-base", "wide-resnet50")  # of the same blocks as a smaller one


def size_for(name):
    return SIZES.get(name.split("-")[0], (67, 45))


@torch.no_grad()
def shaken(model):
    """A fresh network's ones, zeros and tiny scales would hide a missing or swapped term."""
    torch.manual_seed(1)
    for name, value in model.state_dict().items():
        if value.is_floating_point() and (value.ndim == 1 or "token" in name):
            multiplies = name.endswith(("weight", "gamma", "lambda1", "running_var"))
            value.copy_(0.6 * multiplies + torch.empty_like(value).uniform_(-0.2, 0.2))
    return model.eval()


def saved(folder, model):
    save_file(
        {name: value.contiguous() for name, value in model.state_dict().items()}, folder / "w.safetensors"
    )
    return "w.safetensors"


def in_opencv(folder):
    """As `exported`, from the file that it left."""
    image = np.asarray(Image.open(folder / "photo.png"), np.float32).transpose(2, 0, 1) / 255
    network = cv2.dnn.readNetFromONNX(str(folder / "model.onnx"))
    network.setInput(np.stack([1 - image, image]))
    return torch.from_numpy(network.forward("features")[1:])


@torch.no_grad()
@pytest.mark.parametrize("name", [name for name in TIMM_NAMES if THOROUGH or name not in LARGE])
def test_features_exports_and_saved_weights_are_timms(tmp_path, name):
    size = size_for(name)
    model = shaken(timm_network(name, size, classes=3))
    weights, settings = saved(tmp_path, model), [f"data.image_size={list(size)}"]
    expected = model.forward_head(model.forward_features(photo(tmp_path, *size)), pre_logits=True)
    assert_close(embed(tmp_path, weights, *settings), expected)  # it finds the model by the tensors
    assert_close(exported(tmp_path, weights, *settings), expected)
    assert_close(in_opencv(tmp_path), expected)

    job = ["data.train=random", "data.classes=3", "model.head=linear", "train.batch_size=2", "train.steps=0"]
    fsltrain(
        tmp_path,
        "train",
        settings=[*settings, *job, f"model.weights={weights}", "output=run", "memory.plan=reuse"],
    )
    ours = timm_network(name, size, classes=3)
    ours.load_state_dict(load_file(tmp_path / "run/model.safetensors"))
    for key, value in model.state_dict().items():
        assert torch.equal(ours.state_dict()[key], value), key


@torch.no_grad()
@pytest.mark.parametrize(
    ("name", "options"),
    [("resnet18", {}), ("vit_small_patch14_dinov2", {"img_size": 42})],
    ids=["cnn", "vit"],
)
def test_a_folder_that_timm_saves_gives_its_features(tmp_path, name, options):
    model = shaken(timm.create_model(name, num_classes=0, **options))
    timm.models.save_for_hf(model, tmp_path / "hub", safe_serialization=True)
    expected = model(photo(tmp_path, 42, 42))
    assert_close(embed(tmp_path, "hub", "data.image_size=42"), expected)


@torch.no_grad()
@pytest.mark.parametrize("size", [(28, 42), (126, 70)], ids=str)
def test_position_embeddings_are_resampled_as_timm_does(tmp_path, size):
    source, model = shaken(timm_network("dinov2-small", (70, 70))), timm_network("dinov2-small", size)
    source.pos_embed.normal_()
    positions = resample_abs_pos_embed(source.pos_embed, model.patch_embed.grid_size)
    model.load_state_dict(source.state_dict() | {"pos_embed": positions})
    expected = model.eval()(photo(tmp_path, *size))
    assert_close(embed(tmp_path, saved(tmp_path, source), f"data.image_size={list(size)}"), expected)


@torch.no_grad()
def test_a_saved_grid_that_is_not_square_is_resampled_from_its_own_shape(tmp_path):
    job = [
        "model.name=vit-small",
        "data.image_size=[16, 64]",
        "data.train=random",
        "train.steps=0",
        "output=run",
    ]
    fsltrain(tmp_path, "train", settings=job)
    state, model = load_file(tmp_path / "run/model.safetensors"), timm_network("vit-small", (32, 32)).eval()
    state["pos_embed"] = resample_abs_pos_embed(
        state["pos_embed"], (2, 2), old_size=(1, 4), num_prefix_tokens=1
    )
    model.load_state_dict(state)
    image = photo(tmp_path, 32, 32)
    assert_close(embed(tmp_path, "run", "data.image_size=32"), model(image))


def transformers_model(kind):
    sizes = {"hidden_size": 384, "num_attention_heads": 6}
    if kind == "vit":
        config = transformers.ViTConfig(image_size=32, intermediate_size=1536, **sizes)
        return shaken(transformers.ViTModel(config, add_pooling_layer=False)), 32
    return shaken(transformers.Dinov2Model(transformers.Dinov2Config(image_size=42, **sizes))), 42


@torch.no_grad()
@pytest.mark.parametrize("kind", ["vit", "dinov2"])
def test_transformers_files_and_state_dicts_give_its_features(tmp_path, kind):
    model, side = transformers_model(kind)
    for value in model.embeddings.parameters():
        value *= 1e-3  # so that LayerNorm's epsilon shows
    image = photo(tmp_path, side, side, *[HALVES] * (kind == "vit"))
    expected = model(image).last_hidden_state[:, 0]
    model.save_pretrained(tmp_path / "hub")
    assert_close(embed(tmp_path, "hub"), expected)
    assert_close(embed(tmp_path, saved(tmp_path, model), f"data.image_size={side}"), expected)

    fsltrain(
        tmp_path, "train", settings=["model.weights=hub", "data.train=random", "train.steps=0", "output=run"]
    )
    assert_close(embed(tmp_path, "run"), expected)
    with safe_open(tmp_path / "run/model.safetensors", "pt") as file:
        settings = yaml.safe_load(file.metadata()["fsltrain.settings"])
    assert settings["model"]["norm_epsilon"] == model.config.layer_norm_eps


@torch.no_grad()
def test_metas_mask_token_is_passed_over_and_registers_are_refused(tmp_path):
    model = shaken(timm_network("dinov2-small", (28, 28)))
    state, expected = model.state_dict() | {"mask_token": torch.zeros(1, 384)}, model(photo(tmp_path, 28, 28))
    torch.save(state, tmp_path / "meta.pth")
    assert_close(embed(tmp_path, "meta.pth", "data.image_size=28"), expected)
    for name in ("register_tokens", "reg_token"):
        torch.save(state | {name: torch.zeros(1, 4, 384)}, tmp_path / "registers.pth")
        settings = ["data.image_size=28", "model.name=dinov2-small"]
        arguments = ["embed", "--weights=registers.pth", "--output=no.npy", "photo.png"]
        assert f"unexpected: {name}" in fsltrain(tmp_path, *arguments, settings=settings, status=2)


@torch.no_grad()
@pytest.mark.parametrize("name", ["mobilenetv3-large", "vit-small"])
def test_colour_weights_serve_a_grey_image_as_in_timm(tmp_path, name):
    colour, grey = shaken(timm_network(name, (32, 32))), timm_network(name, (32, 32), channels=1).eval()
    state, stem = colour.state_dict(), grey.default_cfg["first_conv"] + ".weight"
    grey.load_state_dict(state | {stem: timm.models.adapt_input_conv(1, state[stem])})
    image = photo(tmp_path, 32, 32, ([0.5], [0.5]))
    settings = ["data.image_size=32", "data.channels=1", "data.mean=0.5", "data.std=0.5"]
    assert_close(embed(tmp_path, saved(tmp_path, colour), *settings), grey(image))


POOLS = [
    {"kernel": 3, "stride": 1, "padding": 1},
    {"kernel": 3, "stride": 2, "padding": 1, "count_padding": False},
    {"kernel": 2, "ceil_mode": True},
    {"kernel": 2, "stride": 3, "padding": 1, "ceil_mode": True, "count_padding": False},
    {"kernel": 6, "ceil_mode": True},
]


@torch.no_grad()
@pytest.mark.parametrize("keys", POOLS, ids=str)
def test_an_inception_block_with_each_kind_of_average_pool(tmp_path, keys):
    pool = ", ".join(f"{key}: {value}" for key, value in keys.items())
    (tmp_path / "mine.yaml").write_text(f"""layers:
  - {{name: a, op: conv, channels: 6, groups: 3, kernel: 3, padding: 1}}
  - {{name: b, op: hardswish}}
  - {{name: c, op: sigmoid, from: a}}
  - {{name: all, op: concat, from: [c, input, b, a]}}
  - {{name: pool, op: average_pool, {pool}}}
  - {{name: flat, op: flatten}}
""")
    model, image = (
        nn.ModuleDict({"a": nn.Conv2d(3, 6, 3, padding=1, groups=3, bias=False)}),
        photo(tmp_path, 5, 8),
    )
    a = model.a(image)
    expected = nn.functional.avg_pool2d(
        torch.cat([a.sigmoid(), image, nn.functional.hardswish(a), a], 1),
        keys["kernel"],
        keys.get("stride"),
        keys.get("padding", 0),
        keys.get("ceil_mode", False),
        keys.get("count_padding", True),
    ).flatten(1)
    for run in (embed, exported):
        assert_close(
            run(tmp_path, saved(tmp_path, model), "model.name=mine.yaml", "data.image_size=[5, 8]"), expected
        )
