"""Checkpoints as the trainers save them: pickles that name classes which do not exist where they are opened."""

import copy
import sys
import types
from contextlib import contextmanager

import torch
from torch import nn

from tests.graphs import randomised

ANCHORS = [
    [10, 13, 16, 30, 33, 23],
    [30, 61, 62, 45, 59, 119],
    [116, 90, 156, 198, 373, 326],
    [436, 615, 739, 380, 925, 792],
]


@contextmanager
def foreign_classes():
    """Yields `make(path, **parts)`, which builds a module whose class can be pickled as `path` and has no forward."""
    original = dict(sys.modules)
    added = []

    def make(path, **parts):
        module_name, _, name = path.rpartition(".")
        for depth in range(1, module_name.count(".") + 2):
            package = ".".join(module_name.split(".")[:depth])
            if package not in sys.modules:
                sys.modules[package] = types.ModuleType(package)
        home = sys.modules[module_name]
        if not hasattr(home, name):
            setattr(home, name, type(name, (nn.Module,), {"__module__": module_name}))
            added.append((home, name))
        instance = getattr(home, name)()
        for key, part in parts.items():
            setattr(instance, key, part)
        return instance

    try:
        yield make
    finally:
        for home, name in added:
            delattr(home, name)
        for name in {home.__name__ for home, _ in added} | {"models", "utils"}:
            if name not in original:
                sys.modules.pop(name, None)


def yolov5(make, activation=nn.SiLU, old=False, levels=3, names=("cat", "dog"), channels=3):
    """A narrow YOLOv5. `old` gives the BottleneckCSP and SPP generation, with anchors in `anchor_grid`."""

    def conv(inputs, outputs, kernel=1, stride=1):
        plain = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        return make("models.common.Conv", conv=plain, bn=nn.BatchNorm2d(outputs), act=activation())

    def stage():
        inner = nn.Sequential(make("models.common.Bottleneck", cv1=conv(8, 8), cv2=conv(8, 8, 3), add=True))
        if not old:
            return make("models.common.C3", cv1=conv(16, 8), cv2=conv(16, 8), cv3=conv(16, 16), m=inner)
        bare = {"cv2": nn.Conv2d(16, 8, 1, bias=False), "cv3": nn.Conv2d(8, 8, 1, bias=False)}
        tail = {"bn": nn.BatchNorm2d(16), "act": nn.LeakyReLU(0.1), "cv4": conv(16, 16)}
        return make("models.common.BottleneckCSP", cv1=conv(16, 8), m=inner, **bare, **tail)

    pools = nn.ModuleList(nn.MaxPool2d(size, 1, size // 2) for size in (5, 9, 13))
    pyramid = make(
        "models.common.SPP" if old else "models.common.SPPF",
        cv1=conv(16, 8),
        cv2=conv(32, 16),
        m=pools if old else pools[0],
    )
    layers = [make("models.common.Focus", conv=conv(4 * channels, 8, 3)), conv(8, 16, 3, 2), stage(), pyramid]
    layers += [conv(16, 16, 3, 2) for _ in range(levels)]
    predictors = nn.ModuleList(nn.Conv2d(16, 3 * (5 + len(names)), 1) for _ in range(levels))
    detect = make("models.yolo.Detect", m=predictors, na=3, nc=len(names), stride=8.0 * 2 ** torch.arange(levels))
    for index, layer in enumerate([*layers, detect]):
        layer.i, layer.f = index, list(range(4, 4 + levels)) if layer is detect else -1
    model = randomised(make("models.yolo.Model", model=nn.Sequential(*layers, detect), names=list(names)))
    in_pixels = torch.tensor(ANCHORS[:levels], dtype=torch.float32).view(levels, 3, 2)
    detect.register_buffer("anchors", in_pixels / detect.stride.view(-1, 1, 1))
    if old:
        detect.register_buffer("anchor_grid", in_pixels.view(levels, 1, 3, 1, 1, 2))
    return model


def with_masks(model, make, count=4):
    """Turns the detector into YOLOv5's segmentation model."""
    detect = model.model[-1]
    convs = {name: copy.deepcopy(model.model[2].cv3) for name in ("cv1", "cv2", "cv3")}
    convs["cv3"].conv, convs["cv3"].bn = nn.Conv2d(16, count, 1, bias=False), nn.BatchNorm2d(count)
    proto = randomised(make("models.common.Proto", upsample=nn.Upsample(scale_factor=2), **convs))
    predictors = randomised(nn.ModuleList(nn.Conv2d(16, 3 * (5 + detect.nc + count), 1) for _ in detect.m))
    kept = {name: getattr(detect, name) for name in ("na", "nc", "stride", "anchors", "i", "f")}
    model.model[-1] = make("models.yolo.Segment", m=predictors, proto=proto, nm=count, **kept)


def as_classifier(model, make):
    conv = copy.deepcopy(model.model[2].cv3)
    parts = {"pool": nn.AdaptiveAvgPool2d(1), "drop": nn.Dropout(), "linear": randomised(nn.Linear(16, 2))}
    model.model = nn.Sequential(*model.model[:3], make("models.common.Classify", conv=conv, i=3, f=-1, **parts))


def save_yolov5(file, edit=lambda model, make: None, extras=None, save_options=None, **options):
    with foreign_classes() as make:
        model = yolov5(make, **options)
        edit(model, make)
        torch.save({"model": model.half(), "opt": {"imgsz": 128}, **(extras or {})}, file, **(save_options or {}))
    return file
