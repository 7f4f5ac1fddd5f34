"""Train the demo's detector: `python -m edge_sdk.demo.train` rewrites shapes.pth in minutes, on one core."""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from edge_sdk.converters.loaders.checkpoint.yolox_network import STRIDES, YoloX
from edge_sdk.demo import WEIGHTS
from edge_sdk.demo.scenes import NAMES, Scene, make_scene

IMGSZ = 256
BATCH = 12
FIRST_SEED = 10**6  # far from the seeds that the demo and the tests score on
OBJECT_PIXELS = (20, 104)
# Small canvases cost less for each shape seen; the large ones keep the network right at full size.
CANVASES = ((128, 128), (128, 160), (160, 128), (128, 192), (160, 256), (128, 128), (160, 160), (256, 256))
# The longest sides that each stride answers for. They overlap, so that no size falls between two levels.
SIDES = {8: (0, 44), 16: (28, 88), 32: (64, np.inf)}
_STEM = "backbone.backbone.stem.conv."


def train(steps: int) -> YoloX:
    torch.manual_seed(0)
    network = YoloX(len(NAMES), width=8, depth=1, head_width=12).to(memory_format=torch.channels_last)
    for predictor in network.head.obj_preds:
        torch.nn.init.constant_(predictor.get_parameter("bias"), -4)  # most cells are empty
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 6e-3, total_steps=steps, pct_start=0.1)
    for step in range(steps):
        pixels, scenes = make_batch(step)
        loss = detection_loss(network(pixels), scenes)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5)
        optimizer.step()
        schedule.step()
        if step % 100 == 0:
            print(f"step {step} of {steps}: loss {loss.item():.3f}", flush=True)
    return network.eval()


def make_batch(step: int) -> tuple[Tensor, list[Scene]]:
    """Fresh scenes, some of them short of the canvas and padded as the detector pads frames."""
    random = np.random.default_rng(step)
    canvas = CANVASES[step % len(CANVASES)]
    pixels = np.full((BATCH, *canvas, 3), 114, np.uint8)
    scenes = []
    for index in range(BATCH):
        height, width = (canvas - random.integers(0, np.array(canvas) // 2) * (random.random(2) < 0.2)).tolist()
        smallest, largest = np.divide(OBJECT_PIXELS, max(height, width))
        scenes.append(make_scene(FIRST_SEED + step * BATCH + index, (height, width), (smallest, largest), 12))
        pixels[index, :height, :width] = scenes[-1].image
    return torch.from_numpy(pixels).permute(0, 3, 1, 2).float(), scenes


def detection_loss(logits: list[Tensor], scenes: list[Scene]) -> Tensor:
    total, positives = torch.zeros(()), 0
    for level, stride in enumerate(STRIDES):
        box, objectness, classes = (tensor.permute(0, 2, 3, 1) for tensor in logits[3 * level : 3 * level + 3])
        wanted_box, wanted_class, positive = level_targets(scenes, stride, box.shape[1], box.shape[2])
        near = wanted_class >= 0
        total += F.binary_cross_entropy_with_logits(objectness[..., 0], positive.float(), reduction="sum")
        total += 0.5 * F.cross_entropy(classes[near], wanted_class[near], reduction="sum")
        one_hot = F.one_hot(wanted_class[near], len(NAMES)).float()
        total += 0.25 * F.binary_cross_entropy_with_logits(classes[near], one_hot, reduction="sum")
        total += F.l1_loss(box[near], wanted_box[near], reduction="sum")
        positives += int(positive.sum())
    return total / max(positives, 1)


def level_targets(scenes: list[Scene], stride: int, rows: int, columns: int) -> tuple[Tensor, Tensor, Tensor]:
    """For each cell: the box in YOLOX's coding, the class (-1 for none) and whether it should fire.

    The cells around those that fire learn the box too, so that NMS removes them should they fire as well.
    """
    cells = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=-1)
    box = np.zeros((len(scenes), rows, columns, 4), np.float32)
    class_id = np.full(box.shape[:3], -1)
    positive = np.zeros(box.shape[:3], bool)
    smallest, largest = SIDES[stride]
    for index, scene in enumerate(scenes):
        for corners, label in zip(scene.xyxy / stride, scene.class_id, strict=True):
            size, offset = corners[2:] - corners[:2], (corners[:2] + corners[2:]) / 2 - cells
            side, distance = size.max() * stride, np.abs(offset - 0.5).max(axis=-1)
            if not 0.8 * smallest <= side <= 1.25 * largest:
                continue
            near = (distance < 1) | ((distance < 1.5) & (class_id[index] < 0) & (distance < size.min() / 2))
            box[index, near, :2], box[index, near, 2:], class_id[index, near] = offset[near], np.log(size), label
            positive[index] |= (distance < 1) & (smallest <= side <= largest)
    return torch.from_numpy(box), torch.from_numpy(class_id), torch.from_numpy(positive)


def save(network: YoloX, path: Path) -> None:
    # To stay under 1 MB: half precision, no BatchNorm step counters, and one buffer rather than one for each tensor.
    state = {name: tensor for name, tensor in network.state_dict().items() if tensor.is_floating_point()}
    # The stem reads 0-255 pixels, so its variance would overflow half precision. BatchNorm undoes this scaling.
    for name, divisor in (("conv.weight", 16), ("bn.running_mean", 16), ("bn.running_var", 16**2)):
        state[_STEM + name] = state[_STEM + name] / divisor
    parts = torch.cat([tensor.flatten() for tensor in state.values()]).half().split([t.numel() for t in state.values()])
    weights = {name: part.view(tensor.shape) for (name, tensor), part in zip(state.items(), parts, strict=True)}
    torch.save({"model": weights, "names": list(NAMES), "imgsz": IMGSZ}, path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2400)
    parser.add_argument("-o", "--output", type=Path, default=WEIGHTS)
    options = parser.parse_args()
    torch.set_num_threads(1)
    save(train(options.steps), options.output)
