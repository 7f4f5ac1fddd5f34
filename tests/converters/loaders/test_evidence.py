"""What a file leaves open is settled from its weights, or asked for."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torchvision import transforms

from edge_sdk import EdgeError
from edge_sdk.converters.loaders import load_source
from edge_sdk.converters.loaders.checkpoint.yolox_network import YoloX
from edge_sdk.converters.loaders.modules.batch_norms import set_activation
from edge_sdk.converters.names import with_assumed_names
from edge_sdk.converters.pixel_formats import PIXEL_FORMATS, normalised, parse_pixels
from edge_sdk.converters.request import YOLOX_ACTIVATIONS
from edge_sdk.demo.scenes import make_scene
from tests.graphs import randomised

PICTURES = [make_scene(seed, (128, 128)).image for seed in range(6)]


def having_seen(model, pixels, momentum=1.0, gain=1.0):
    """A model whose BatchNorm statistics are those of pictures in one format."""
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = momentum
    stretched = [np.clip(gain * (picture - 120.0) + 120, 0, 255) for picture in PICTURES]
    with torch.no_grad():
        model.train()(torch.tensor(np.concatenate(list(map(parse_pixels(pixels).apply, stretched)))))
    return model.eval()


def classifier():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 16, 3, 2), nn.BatchNorm2d(16), nn.ReLU(), nn.Conv2d(16, 2, 1))


def yolox_file(folder, pixels="bgr255", activation="silu", edit=lambda network: None):
    torch.manual_seed(0)
    network = YoloX(2, 8, 1)
    set_activation(network, activation)
    edit(having_seen(network, pixels))
    torch.save({"model": network.state_dict()}, folder / "best.pth")
    return folder / "best.pth"


@pytest.mark.parametrize(("pixels", "gain"), [("rgb01", 1), ("rgb01", 0.1), ("imagenet", 1.5)])
def test_the_first_batch_norm_tells_the_pixel_format(pixels, gain):
    source = load_source(having_seen(classifier(), pixels, gain=gain))
    assert source.pixel_format == PIXEL_FORMATS[pixels]
    assert f"Pixels are {pixels}" in source.assumptions[0] and "BatchNorm" in source.assumptions[0]


def test_a_batch_norm_that_has_barely_moved_tells_nothing():
    source = load_source(having_seen(classifier(), "rgb01", momentum=0.1))
    assert source.pixel_format == PIXEL_FORMATS["rgb01"] and "do not tell" in source.assumptions[0]


@pytest.mark.parametrize(("pixels", "options"), [("bgr255", "rgb255 or bgr255"), ("0.5/0.5", "imagenet or 0.5/0.5")])
def test_where_several_formats_fit_the_user_is_asked(pixels, options):
    model = having_seen(classifier(), pixels)
    with pytest.raises(EdgeError, match=f"--pixels: {options}"):
        load_source(model)
    assert load_source(model, pixels=pixels).assumptions == ()


def test_stored_transforms_give_the_format_unless_the_weights_deny_it(tmp_path):
    for pixels in ("0.5/0.25", "bgr255"):
        model = having_seen(classifier(), pixels)
        steps = [
            transforms.Resize(32),
            transforms.ToTensor(),
            transforms.Normalize(torch.tensor([0.5] * 3), [0.25] * 3),
        ]
        model.transforms = transforms.Compose(steps)
        torch.save({"model": model}, tmp_path / f"{pixels[0]}.pt")
    assert str(load_source(tmp_path / "0.pt").pixel_format) == "0.5/0.25"
    with pytest.raises(EdgeError, match="in doubt"):
        load_source(tmp_path / "b.pt")


def test_a_timm_model_that_was_tuned_on_plain_pixels_is_not_given_its_declared_ones():
    model = having_seen(classifier(), "rgb01")
    model.pretrained_cfg = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
    with pytest.raises(EdgeError, match=r"declares imagenet.*--pixels: rgb01 or imagenet"):
        load_source(model)


def test_a_yolox_whose_batch_norms_are_folded_is_judged_by_its_scale(tmp_path):
    def fold_stem(network):
        stem = network.backbone.backbone.stem.conv
        folded = nn.utils.fuse_conv_bn_eval(stem.conv, stem.bn)
        stem.bn.reset_parameters()
        stem.conv.weight.data, stem.bn.bias.data = folded.weight.data, folded.bias.data

    assert "scale of its first layer fits" in load_source(yolox_file(tmp_path, edit=fold_stem)).assumptions[0]
    with pytest.raises(EdgeError, match=r"not scaled for bgr255.*imagenet"):
        load_source(yolox_file(tmp_path, "imagenet", edit=fold_stem))


@pytest.mark.parametrize("activation", YOLOX_ACTIVATIONS)
def test_a_yolox_gets_the_activation_that_it_was_trained_with(activation, tmp_path):
    file, batch = yolox_file(tmp_path, activation=activation), PIXEL_FORMATS["bgr255"].apply(PICTURES[0])
    network = YoloX(2, 8, 1).eval()
    network.load_state_dict(torch.load(file)["model"])
    set_activation(network, activation)
    expected = network(torch.tensor(batch))[0].detach()
    assert np.allclose(load_source(file).run(batch)["box8"], expected, atol=1e-4)
    assert np.allclose(load_source(file, activation="relu").run(batch)["box8"], expected, atol=1e-4) == (
        activation == "relu"
    )


def test_eighty_classes_are_not_enough_for_cocos_names():
    source = with_assumed_names(load_source(randomised(YoloX(80, 8, 1))))
    assert source.names == () and "numbered" in source.assumptions[-1]


def test_only_a_model_that_responds_in_cocos_order_gets_its_names(shared):
    source = load_source(shared / "models" / "yolox_nano.onnx")
    assert with_assumed_names(source).names[:2] == ("person", "bicycle")
    order = [0, *np.random.default_rng(0).permutation(79) + 1]
    shuffled = replace(source, run=lambda batch: {"classes8": source.run(batch)["classes8"][:, order]})
    assert with_assumed_names(shuffled).names == ()


def test_any_normalisation_can_be_written_and_read_back():
    random = np.random.default_rng(0)
    for count in (1, 3) * 10:
        pixel_format = normalised(random.random(count).round(3), (random.random(count) + 0.01).round(3))
        assert np.allclose(parse_pixels(str(pixel_format)).affine(3), pixel_format.affine(3))
