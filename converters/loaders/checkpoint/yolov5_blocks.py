"""What the classes pickled in YOLOv5 checkpoints compute. The file supplies their parts, so none has `__init__`."""

from typing import Any

import torch
from torch import Tensor, nn

from edge_sdk.nn import Focus


class Block(nn.Module):
    def __getattr__(self, name: str) -> Any:  # parts come from the file, so their types are not known here
        return super().__getattr__(name)


class Conv(Block):
    def forward(self, x: Tensor) -> Tensor:
        x = self.conv(x)
        fused = "bn" not in self._modules and self.conv.bias is not None
        return self.act(x if fused else self.bn(x))


class Bottleneck(Block):
    def forward(self, x: Tensor) -> Tensor:
        y = self.cv2(self.cv1(x))
        return x + y if self.add else y


class BottleneckCSP(Block):
    def forward(self, x: Tensor) -> Tensor:
        halves = [self.cv3(self.m(self.cv1(x))), self.cv2(x)]
        return self.cv4(self.act(self.bn(torch.cat(halves, 1))))


class C3(Block):
    def forward(self, x: Tensor) -> Tensor:
        halves = [self.m(self.cv1(x)), self.cv2(x)]
        return self.cv3(torch.cat(halves, 1))


class SPP(Block):
    def forward(self, x: Tensor) -> Tensor:
        reduced = self.cv1(x)
        return self.cv2(torch.cat([reduced, *(pool(reduced) for pool in self.m)], 1))


class SPPF(Block):
    def forward(self, x: Tensor) -> Tensor:
        pyramid = [self.cv1(x)]
        for _ in range(3):
            pyramid.append(self.m(pyramid[-1]))
        return self.cv2(torch.cat(pyramid, 1))


class GhostConv(Block):
    def forward(self, x: Tensor) -> Tensor:
        primary = self.cv1(x)
        return torch.cat([primary, self.cv2(primary)], 1)


class GhostBottleneck(Block):
    def forward(self, x: Tensor) -> Tensor:
        return self.conv(x) + self.shortcut(x)


class Concat(Block):
    def forward(self, parts: list[Tensor]) -> Tensor:
        return torch.cat(parts, self.d)


class Detect(Block):
    """Ends at the logits. In the first release, its convolutions were layers of the model."""

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        if "m" not in self._modules:
            return features
        return [predictor(feature) for predictor, feature in zip(self.m, features, strict=True)]


class Proto(Block):
    def forward(self, x: Tensor) -> Tensor:
        for layer in (self.cv1, self.upsample, self.cv2, self.cv3):
            x = layer(x)
        return x


class Segment(Block):
    def forward(self, features: list[Tensor]) -> list[Tensor]:
        logits = [predictor(feature) for predictor, feature in zip(self.m, features, strict=True)]
        return [*logits, self.proto(features[0])]


class Classify(Block):
    def forward(self, x: Tensor | list[Tensor]) -> Tensor:
        features = self.conv(torch.cat(x, 1) if isinstance(x, list) else x)
        return self.linear(self.pool(features).flatten(1))


class Model(Block):
    """A list of layers. Each one's `f` says which earlier results it reads; -1 is the latest."""

    def forward(self, x: Tensor) -> Any:
        results: list[Any] = []
        for layer in self.model:
            if isinstance(layer.f, int):
                results.append(layer(results[layer.f] if results else x))
            else:
                results.append(layer([results[index] for index in layer.f]))
        return results[-1]


_BLOCKS: dict[str, type[nn.Module]] = {
    **{block.__name__: block for block in (*Block.__subclasses__(), Focus)},
    "DWConv": Conv,
    "DWConvTranspose2d": nn.ConvTranspose2d,
    "CrossConv": Bottleneck,
    **dict.fromkeys(("C3x", "C3SPP", "C3Ghost"), C3),
    **dict.fromkeys(("DetectionModel", "SegmentationModel", "ClassificationModel"), Model),
}
_ACTIVATIONS: dict[str, type[nn.Module]] = {"Hardswish": nn.Hardswish, "SiLU": nn.SiLU, "Mish": nn.Mish}
# A classifier's stored transforms are never run. Their names and sizes say what it takes.
_TRANSFORMS = {name: type(name, (), {}) for name in ("CenterCrop", "ToTensor")}


def find_block(path: str) -> type | None:
    module, _, name = path.removeprefix("yolov5.").rpartition(".")
    if module in ("models.common", "models.experimental", "models.yolo"):
        return _BLOCKS.get(name)
    if module in ("utils.augmentations", "ultralytics.yolo.data.augment", "ultralytics.data.augment"):
        return _TRANSFORMS.get(name)
    return _ACTIVATIONS.get(name) if module == "utils.activations" else None
