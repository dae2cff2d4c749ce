"""What a checkpoint says about itself: by its tensors, and by the other files of its hub folder."""

import json
from pathlib import Path

import pytest
import timm
import torch
import transformers
import yaml
from embedding import assert_close, embed, fsltrain, photo
from safetensors.torch import load_file, save_file
from torch import nn

TIMM = {
    "architecture": "resnet18",
    "pretrained_cfg": {"input_size": [3, 32, 48], "mean": [0.1, 0.2, 0.3], "std": [0.5, 0.5, 0.5]},
}


def conv4(channels=3):
    blocks = [nn.Sequential(nn.Conv2d(width, 64, 3), nn.BatchNorm2d(64)) for width in (channels, 64, 64, 64)]
    return nn.Sequential(*blocks).state_dict()


def hub_folder(folder, config, preprocessor=None, channels=3):
    """The weights are Conv4's whatever the config says, since it is the smallest built-in model."""
    save_file(conv4(channels), folder / "model.safetensors")
    (folder / "config.json").write_text(config if isinstance(config, str) else json.dumps(config))
    if preprocessor:
        (folder / "preprocessor_config.json").write_text(json.dumps(preprocessor))
    return folder


def start(folder, weights, *settings, status=0):
    """Gives the messages of a run of no steps, and the config that it settled on."""
    fixed = [f"model.weights={weights}", "data.train=random", "train.steps=0", "output=run"]
    messages = fsltrain(folder, "train", settings=[*fixed, *settings], status=status)
    return messages, status or yaml.safe_load((folder / "run" / "config.yaml").read_text())


def preprocessing(config):
    return [config["data"][key] for key in ("image_size", "mean", "std")]


@pytest.fixture(scope="module")
def resnet():
    torch.manual_seed(0)
    sizes = {"layer_type": "basic", "depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512]}
    return transformers.ResNetModel(transformers.ResNetConfig(**sizes)).eval()


def save_pickled_shards(model, folder):
    model.config.save_pretrained(folder)
    files = {name: f"pytorch_model-{number % 2}.bin" for number, name in enumerate(model.state_dict())}
    for file in set(files.values()):
        torch.save(
            {name: value for name, value in model.state_dict().items() if files[name] == file}, folder / file
        )
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": files}))


SAVERS = {
    "model-00002-of-*.safetensors": lambda model, folder: model.save_pretrained(
        folder, max_shard_size="20MB"
    ),
    "pytorch_model.bin": lambda model, folder: torch.save(model.state_dict(), folder / "pytorch_model.bin"),
    "pytorch_model-1.bin": save_pickled_shards,
}


@pytest.mark.parametrize("file", SAVERS)
def test_each_layout_of_a_folder_gives_transformers_features(tmp_path, resnet, file):
    hub = tmp_path / "hub"
    hub.mkdir()
    SAVERS[file](resnet, hub)
    mean, std = [0.3, 0.4, 0.5], [0.2, 0.3, 0.4]
    (hub / "preprocessor_config.json").write_text(
        json.dumps({"size": 32, "image_mean": mean, "image_std": std})
    )
    expected = resnet(photo(tmp_path, 32, 32, (mean, std))).pooler_output.flatten(1)
    assert_close(embed(tmp_path, "hub"), expected)

    (part,) = hub.glob(file)
    assert "would overwrite" in fsltrain(
        tmp_path, "embed", "--weights=hub", f"--output={part}", "photo.png", status=2
    )
    part.unlink()
    assert ("holds no" if file == "pytorch_model.bin" else part.name) in start(tmp_path, hub, status=2)[0]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"0.0.bias": "../a"}, "names no file beside it"),
        ({"other": "a"}, "a lacks 'other'"),
        ([], "no weight_map"),
    ],
)
def test_a_wrong_index_is_refused(tmp_path, files, message):
    save_file(conv4(), tmp_path / "a")
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    assert message in start(tmp_path, tmp_path, status=2)[0]


VIT = {"model_type": "vit", "hidden_size": 384, "num_attention_heads": 6}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"model_type": "resnet", "downsample_in_bottleneck": True}, "downsample_in_bottleneck is true"),
        ({"model_type": "resnet", "downsample_in_first_stage": True}, "downsample_in_first_stage is true"),
        ({"model_type": "resnet", "hidden_act": "silu"}, 'hidden_act is "silu"'),
        ({"model_type": "detr", "dilation": True}, "dilation is true"),
        (
            {"model_type": "detr", "backbone_config": {"model_type": "resnet", "hidden_act": "gelu"}},
            "hidden_act",
        ),
        (VIT | {"hidden_act": "quick_gelu"}, 'hidden_act is "quick_gelu"'),
        (VIT | {"num_attention_heads": 12}, "num_attention_heads is 12"),
        (TIMM | {"architecture": "resnetaa50"}, 'architecture is "resnetaa50"'),
        (TIMM | {"architecture": "tf_efficientnet_b0"}, 'architecture is "tf_efficientnet_b0"'),
        (TIMM | {"global_pool": "max"}, 'global_pool is "max"'),
        (TIMM | {"model_args": {"global_pool": "max"}}, 'global_pool is "max"'),
        (TIMM | {"model_args": {"drop_path_rate": 0.1, "output_stride": 8}}, "output_stride is 8"),
        ('{"model_type": "resnet",\n "depths": [', "config.json:2: "),
    ],
)
def test_a_network_that_is_not_built_in_is_refused(tmp_path, config, message):
    hub_folder(tmp_path, config)
    for weights in (tmp_path, "model.safetensors"):
        assert message in start(tmp_path, weights, "data.image_size=16", status=2)[0]


def test_a_model_file_may_compute_what_no_built_in_model_does(tmp_path):
    hub_folder(tmp_path, TIMM | {"architecture": "resnetaa50"})
    start(tmp_path, tmp_path, f"model.name={Path(__file__).parents[2] / 'models' / 'conv4.yaml'}")


def test_an_unknown_kind_of_model_gets_a_warning_and_a_private_config_none(tmp_path):
    hub_folder(tmp_path, {"model_type": "detr"})
    assert "describes a 'detr'" in start(tmp_path, tmp_path, "data.image_size=16")[0]
    hub_folder(tmp_path, '{"best": Infinity}')
    assert "config.json" not in start(tmp_path, tmp_path, "data.image_size=16", "output=other")[0]


HALVES = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}


@pytest.mark.parametrize(
    ("preprocessor", "expected"),
    [
        (HALVES | {"size": {"height": 16, "width": 32}}, [[16, 32], 0.5, 0.5]),
        (HALVES | {"size": {"shortest_edge": 40}, "crop_size": {"height": 32, "width": 32}}, [32, 0.5, 0.5]),
        (HALVES | {"size": {"shortest_edge": 40}, "crop_size": 32, "do_center_crop": False}, [40, 0.5, 0.5]),
        (HALVES | {"size": 16, "do_normalize": False}, [16, 0, 1]),
        (HALVES | {"size": 16, "rescale_factor": 2 / 255}, [16, 0.25, 0.25]),
        ({"size": 16, "do_rescale": False, "image_mean": 51, "image_std": 102}, [16, 0.2, 0.4]),
    ],
)
def test_transformers_preprocessing_is_taken(tmp_path, preprocessor, expected):
    hub_folder(tmp_path, {"model_type": "resnet"}, preprocessor)
    assert preprocessing(start(tmp_path, tmp_path)[1]) == expected


def test_timms_preprocessing_is_taken_with_a_note(tmp_path):
    messages, config = start(hub_folder(tmp_path, TIMM), tmp_path)
    assert (
        "taking data.image_size [32, 48], data.mean [0.1, 0.2, 0.3], data.std 0.5, as its folder" in messages
    )
    assert preprocessing(config) == [[32, 48], [0.1, 0.2, 0.3], 0.5]


def test_what_the_user_states_wins_and_another_mean_gets_a_warning(tmp_path):
    messages, config = start(
        hub_folder(tmp_path, TIMM), tmp_path, "data.image_size=16", "data.mean=0.4", "data.std=0.5"
    )
    assert preprocessing(config) == [16, 0.4, 0.5]
    assert messages.count("warning") == 1
    assert "data.mean is 0.4, but the folder" in messages


def test_a_grey_image_gets_the_average_of_the_folders_colours(tmp_path):
    assert preprocessing(start(hub_folder(tmp_path, TIMM), tmp_path, "data.channels=1")[1])[1:] == [0.2, 0.5]


def test_a_grey_networks_folder_gives_its_channels(tmp_path):
    hub_folder(tmp_path, {"model_type": "resnet", "num_channels": 1, "image_size": 16}, channels=1)
    assert start(tmp_path, tmp_path)[1]["data"]["channels"] == 1


def test_the_one_model_that_fits_is_taken_unless_another_is_stated(tmp_path):
    torch.save(conv4(), tmp_path / "weights.pth")
    assert (
        "model.name=conv4"
        in start(tmp_path, "weights.pth", "data.image_size=16", "model.name=resnet18", status=2)[0]
    )
    messages, config = start(tmp_path, "weights.pth", "data.image_size=16")
    assert "taking model.name conv4" in messages
    assert config["model"]["name"] == "conv4"


def test_colour_weights_give_timms_features_of_a_grey_image(tmp_path):
    torch.manual_seed(0)
    save_file(timm.create_model("resnet18").state_dict(), tmp_path / "colour.safetensors")
    source = {"file": tmp_path / "colour.safetensors"}
    grey = timm.create_model(
        "resnet18", pretrained=True, pretrained_cfg_overlay=source, in_chans=1, num_classes=0
    )
    expected = grey.eval()(photo(tmp_path, 32, 32, ([0.5], [0.5])))
    settings = ["data.channels=1", "data.image_size=32"]
    assert_close(embed(tmp_path, "colour.safetensors", *settings), expected)
    assert "'conv1.weight' are summed" in start(tmp_path, "colour.safetensors", *settings)[0]


@pytest.mark.parametrize(
    ("head", "convolution"),
    [("head", "patch_embed.proj"), ("head.fc", "a.conv_dw"), ("classifier", "conv_stem")],
)
def test_a_head_under_timms_name_is_read_and_saved_again(tmp_path, head, convolution):
    layers = f"[{{name: {convolution}, op: conv, channels: 4, kernel: 8}}]"
    (tmp_path / "mine.yaml").write_text(f"head: {head}\nlayers: {layers}")
    state = {f"{convolution}.weight": torch.zeros(4, 3, 8, 8), f"{head}.weight": torch.ones(3, 4)}
    save_file(state | {f"{head}.bias": torch.tensor([0.0, 0, 1])}, tmp_path / "weights")
    photo(tmp_path, 8, 8)
    model = ["model.name=mine.yaml", "data.image_size=8"]
    job = [
        "model.weights=weights",
        "model.head=linear",
        "data.train=random",
        "data.classes=3",
        "train.steps=0",
    ]
    fsltrain(tmp_path, "train", settings=[*model, *job, "output=run"])
    assert load_file(tmp_path / "run" / "model.safetensors")[f"{head}.bias"].tolist() == [0, 0, 1]
    for weights in ("weights", "run"):
        fsltrain(tmp_path, "predict", f"--weights={weights}", "--csv=labels.csv", "photo.png", settings=model)
        assert "2,0.576" in (tmp_path / "labels.csv").read_text()  # e / (2 + e)
