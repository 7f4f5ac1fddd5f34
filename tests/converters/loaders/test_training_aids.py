"""Pruned, normalised, wrapped and quantization-aware models convert to what PyTorch computes."""

import functools
import threading

import numpy as np
import pytest
import torch
from torch import nn
from torch.ao import quantization
from torch.nn import functional as F
from torch.nn.utils import parametrizations, prune
from torchvision import models, transforms

import edge_sdk
from edge_sdk import EdgeError
from edge_sdk.converters.graph.reference import Reference
from edge_sdk.converters.loaders import load_source
from edge_sdk.converters.pixel_formats import PIXEL_FORMATS
from edge_sdk.core.tensors import worst_error
from tests.graphs import ROUNDING, Net, random_pixels, randomised

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning", "ignore::UserWarning")
PIXELS = random_pixels((16, 16))
BATCH = PIXEL_FORMATS["rgb01"].apply(PIXELS)


def small():
    return randomised(nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Conv2d(8, 4, 1)))


def error_of(given, model):
    found = Reference(load_source(given).export(16, 16))(BATCH)
    return worst_error({"output0": model.eval()(torch.tensor(BATCH)).detach().numpy()}, found)


def prune_twice(model):
    prune.l1_unstructured(model[0], "weight", 0.3)
    prune.ln_structured(model[0], "weight", 0.3, n=2, dim=0)


def wrap_a_layer(model):
    model[0] = nn.DataParallel(model[0])


CHANGES = {
    "pruned": prune_twice,
    "weight norm": lambda model: nn.utils.weight_norm(model[0]),
    "spectral norm": lambda model: nn.utils.spectral_norm(model[0]),
    "wrapped layer": wrap_a_layer,
    "compiled": lambda model: model.__setitem__(3, torch.compile(model[3], backend="eager")),
    "transform": lambda model: model.insert(0, transforms.Normalize([0.4] * 3, [0.2] * 3)),
    "function": lambda model: setattr(model[2], "forward", functools.partial(F.leaky_relu, negative_slope=0.3)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_model_converts_from_its_file_and_live(change, tmp_path):
    model = small()
    CHANGES[change](model)
    for parameter in model.parameters():  # one more step of training leaves the derived weights stale
        parameter.data *= 1.3
    torch.save(model, tmp_path / "best.pt")
    assert max(error_of(given, model) for given in (model, tmp_path / "best.pt")) < ROUNDING


@pytest.mark.parametrize("apply", [parametrizations.weight_norm, parametrizations.orthogonal])
def test_a_parametrized_module_converts_and_stays_as_it_was(apply):
    model = nn.Sequential(nn.Conv2d(3, 4, 3), apply(nn.Linear(14, 14)))
    assert error_of(model, model) < ROUNDING
    assert model[1].weight.requires_grad


def test_a_live_module_may_hold_a_lock_and_closures_over_itself():
    inner = small().train()
    model = Net(lambda m, x: inner(x), inner=inner, lock=threading.Lock())
    before = inner[1].running_mean.clone()
    found = load_source(model).run(BATCH)["output0"]
    assert inner.training and torch.equal(inner[1].running_mean, before)
    assert np.allclose(found, inner.eval()(torch.tensor(BATCH)).detach(), atol=1e-6)


def quantization_aware(backend, version):
    model = nn.Sequential(quantization.QuantStub(), *small(), quantization.DeQuantStub()).train()
    quantization.fuse_modules_qat(model, [["1", "2", "3"]], inplace=True)
    model.qconfig = quantization.get_default_qat_qconfig(backend, version)
    quantization.prepare_qat(model, inplace=True)(0.9 * torch.rand(4, 3, 16, 16, generator=torch.manual_seed(0)))
    for module in model.modules():
        vars(module).pop("qconfig", None)  # it cannot be pickled
    return model.eval()


@pytest.mark.parametrize(
    ("target", "backend", "version"), [("ncnn", "qnnpack", 0), ("tflite", "fbgemm", 1), ("onnx", "fbgemm", 0)]
)
def test_fake_quantization_rounds_as_in_pytorch(target, backend, version, tmp_path):
    model = quantization_aware(backend, version)
    torch.save(model, tmp_path / "best.pt")
    detector = edge_sdk.load(
        edge_sdk.convert(tmp_path / "best.pt", target, None, tmp_path / "out", precision="fp32", imgsz=16)
    )
    assert any("observers" in text for text in detector.bundle.manifest.assumptions)
    expected = model.apply(quantization.disable_observer)(torch.tensor(BATCH)).detach().numpy()
    assert np.isclose(detector(PIXELS)[0], expected, atol=1e-5).mean() > 0.98  # a sum may fall either side of a step
    unrounded = model.apply(quantization.disable_fake_quant)(torch.tensor(BATCH)).detach().numpy()
    assert np.isclose(unrounded, expected, atol=1e-5).mean() < 0.1


def test_an_extra_part_is_refused_in_any_model_but_a_stock_idle_one_is_not(tmp_path):
    model = models.GoogLeNet(num_classes=2, aux_logits=True, init_weights=False)
    for name in ("aux1", "aux2"):
        getattr(model, name).fc1 = nn.Linear(1, 1)  # to keep the file small
    model.criterion = nn.CrossEntropyLoss()
    model.inception5b.attention = nn.Conv2d(1, 1, 1)
    torch.save(model.half(), tmp_path / "best.pt")
    with pytest.raises(EdgeError, match=r"module inception5b: .*Inception never uses: attention\."):
        load_source(tmp_path / "best.pt").export(32, 32)


def test_a_stock_layer_may_not_use_what_is_unknown(tmp_path):
    model = small()
    model[2].inplace = random_pixels
    torch.save(model, tmp_path / "best.pt")
    with pytest.raises(EdgeError, match=r"attribute 2\.inplace: .*tests\.graphs\.random_pixels.*--code"):
        load_source(tmp_path / "best.pt").run(BATCH)
