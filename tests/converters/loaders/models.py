"""Untrained models that give telling outputs, and their exports."""

import torch
from torch import nn

from tests.checkpoints import ANCHORS
from tests.graphs import randomised


def ultralytics_model(description, kind="DetectionModel", classes=3):
    from ultralytics.nn import tasks

    model = getattr(tasks, kind)(description, nc=classes, verbose=False)
    model.names = {number: chr(ord("a") + number) for number in range(classes)}
    for seed, (name, module) in enumerate(model.named_modules()):
        if "dfl" not in name and isinstance(module, nn.Conv2d | nn.ConvTranspose2d | nn.BatchNorm2d | nn.Linear):
            randomised(module, seed)
    return model.eval()


def export_onnx(model, file, size=(96, 128), **options):
    torch.onnx.export(model.eval(), (torch.rand(1, 3, *size),), file, dynamo=False, input_names=["images"], **options)
    return file


def yolov5_table(scales, classes):
    """What an export makes of each scale's logits. Mask coefficients stay as they are."""
    rows = []
    for logits, stride, anchors in zip(scales, (8, 16, 32), ANCHORS, strict=False):
        _, _, height, width = logits.shape
        values = logits.view(1, 3, -1, height, width).permute(0, 1, 3, 4, 2)
        squashed = values[..., : 5 + classes].sigmoid()
        cells = torch.stack(torch.meshgrid(torch.arange(width), torch.arange(height), indexing="xy"), -1)
        centre = (2 * squashed[..., :2] - 0.5 + cells) * stride
        size = 4 * squashed[..., 2:4] ** 2 * torch.tensor(anchors).view(1, 3, 1, 1, 2)
        rows.append(torch.cat([centre, size, squashed[..., 4:], values[..., 5 + classes :]], -1).flatten(1, 3))
    return torch.cat(rows, 1)
