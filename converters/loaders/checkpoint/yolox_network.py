"""The YOLOX architecture. Its checkpoints hold only weights, so attribute names follow their keys."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from edge_sdk.nn import Conv, Focus

STRIDES = (8, 16, 32)


class Separable(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.dconv = Conv(inputs, inputs, 3, stride, g=inputs)
        self.pconv = Conv(inputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.pconv(self.dconv(x))


def conv3x3(inputs: int, outputs: int, stride: int, depthwise: bool) -> nn.Module:
    return Separable(inputs, outputs, stride) if depthwise else Conv(inputs, outputs, 3, stride)


class Residual(nn.Module):
    def __init__(self, channels: int, shortcut: bool, depthwise: bool) -> None:
        super().__init__()
        self.conv1 = Conv(channels, channels)
        self.conv2 = conv3x3(channels, channels, 1, depthwise)
        self.shortcut = shortcut

    def forward(self, x: Tensor) -> Tensor:
        y = self.conv2(self.conv1(x))
        return x + y if self.shortcut else y


class CrossStage(nn.Module):
    def __init__(self, inputs: int, outputs: int, depth: int, shortcut: bool, depthwise: bool) -> None:
        super().__init__()
        half = outputs // 2
        self.conv1 = Conv(inputs, half)
        self.conv2 = Conv(inputs, half)
        self.conv3 = Conv(2 * half, outputs)
        self.m = nn.Sequential(*(Residual(half, shortcut, depthwise) for _ in range(depth)))

    def forward(self, x: Tensor) -> Tensor:
        return self.conv3(torch.cat([self.m(self.conv1(x)), self.conv2(x)], 1))


class PoolPyramid(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv1 = Conv(channels, channels // 2)
        self.conv2 = Conv(2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        x = self.conv1(x)
        return self.conv2(torch.cat([x, *(F.max_pool2d(x, size, 1, size // 2) for size in (5, 9, 13))], 1))


class Darknet(nn.Module):
    def __init__(self, width: int, depth: int, depthwise: bool) -> None:
        super().__init__()

        def stage(inputs: int, blocks: int, last: bool = False) -> nn.Sequential:
            outputs = 2 * inputs
            return nn.Sequential(
                conv3x3(inputs, outputs, 2, depthwise),
                *([PoolPyramid(outputs)] if last else []),
                CrossStage(outputs, outputs, blocks, not last, depthwise),
            )

        self.stem = Focus(3, width, 3)
        self.dark2 = stage(width, depth)
        self.dark3 = stage(2 * width, 3 * depth)
        self.dark4 = stage(4 * width, 3 * depth)
        self.dark5 = stage(8 * width, depth, last=True)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        fine = self.dark3(self.dark2(self.stem(x)))
        middle = self.dark4(fine)
        return fine, middle, self.dark5(middle)


class FeaturePyramid(nn.Module):
    def __init__(self, width: int, depth: int, depthwise: bool) -> None:
        super().__init__()
        fine, middle, coarse = 4 * width, 8 * width, 16 * width
        self.backbone = Darknet(width, depth, depthwise)
        self.lateral_conv0 = Conv(coarse, middle)
        self.C3_p4 = CrossStage(2 * middle, middle, depth, False, depthwise)
        self.reduce_conv1 = Conv(middle, fine)
        self.C3_p3 = CrossStage(2 * fine, fine, depth, False, depthwise)
        self.bu_conv2 = conv3x3(fine, fine, 2, depthwise)
        self.C3_n3 = CrossStage(2 * fine, middle, depth, False, depthwise)
        self.bu_conv1 = conv3x3(middle, middle, 2, depthwise)
        self.C3_n4 = CrossStage(2 * middle, coarse, depth, False, depthwise)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        fine, middle, coarse = self.backbone(x)
        coarse = self.lateral_conv0(coarse)
        middle = self.reduce_conv1(self.C3_p4(torch.cat([F.interpolate(coarse, scale_factor=2), middle], 1)))
        fine = self.C3_p3(torch.cat([F.interpolate(middle, scale_factor=2), fine], 1))
        middle = self.C3_n3(torch.cat([self.bu_conv2(fine), middle], 1))
        return fine, middle, self.C3_n4(torch.cat([self.bu_conv1(middle), coarse], 1))


class DecoupledHead(nn.Module):
    def __init__(self, classes: int, inputs: list[int], width: int, depthwise: bool) -> None:
        super().__init__()

        def towers() -> nn.ModuleList:
            return nn.ModuleList(
                nn.Sequential(*(conv3x3(width, width, 1, depthwise) for _ in range(2))) for _ in inputs
            )

        def predictors(outputs: int) -> nn.ModuleList:
            return nn.ModuleList(nn.Conv2d(width, outputs, 1) for _ in inputs)

        self.stems = nn.ModuleList(Conv(channels, width) for channels in inputs)
        self.cls_convs, self.reg_convs = towers(), towers()
        self.cls_preds, self.reg_preds, self.obj_preds = predictors(classes), predictors(4), predictors(1)

    def forward(self, features: tuple[Tensor, ...]) -> list[Tensor]:
        logits = []
        for level, feature in enumerate(features):
            feature = self.stems[level](feature)
            shape, kind = self.reg_convs[level](feature), self.cls_convs[level](feature)
            logits += [self.reg_preds[level](shape), self.obj_preds[level](shape), self.cls_preds[level](kind)]
        return logits


class YoloX(nn.Module):
    """Returns box, objectness and class logits for each stride. `width` counts the stem's channels."""

    def __init__(
        self, classes: int, width: int, depth: int, depthwise: bool = False, head_width: int | None = None
    ) -> None:
        super().__init__()
        self.backbone = FeaturePyramid(width, depth, depthwise)
        self.head = DecoupledHead(classes, [4 * width, 8 * width, 16 * width], head_width or 4 * width, depthwise)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.eps = 1e-3  # what YOLOX trains with; weights do not record it

    def forward(self, x: Tensor) -> list[Tensor]:
        return self.head(self.backbone(x))
