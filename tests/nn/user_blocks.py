"""A user's training script: attention blocks written the way people write them, in a small YOLO26.

`python user_blocks.py OUT.pt` saves a checkpoint whose classes live in `__main__`.
"""

import sys

import torch
from torch import nn
from torch.nn import functional as F


def conv_bn_act(c1, c2, k=1, groups=1):
    return nn.Sequential(nn.Conv2d(c1, c2, k, padding=k // 2, groups=groups, bias=False), nn.BatchNorm2d(c2), nn.SiLU())


class EVA(nn.Module):
    def __init__(self, c):
        super().__init__()
        hidden, squeezed = max(8, c // 2), max(8, c // 4)
        self.branch1, self.branch3 = conv_bn_act(c, hidden), conv_bn_act(c, hidden, 3, 4)
        self.fuse = conv_bn_act(2 * hidden, c)
        self.refine = nn.Sequential(
            nn.AdaptiveAvgPool2d(1),
            nn.Conv2d(c, squeezed, 1, bias=False),
            nn.ReLU(inplace=True),
            nn.Conv2d(squeezed, c, 1, bias=False),
            nn.Sigmoid(),
        )
        self.gamma = nn.Parameter(torch.full((1,), 0.1))

    def forward(self, x):
        fused = self.fuse(torch.cat([self.branch1(x), self.branch3(x)], dim=1))
        return x + self.gamma * (fused * self.refine(fused))


class CBAM(nn.Module):
    def __init__(self, c):
        super().__init__()
        self.average, self.peak = nn.AdaptiveAvgPool2d(1), nn.AdaptiveMaxPool2d(1)
        self.mlp = nn.Sequential(nn.Conv2d(c, c // 4, 1, bias=False), nn.ReLU(), nn.Conv2d(c // 4, c, 1, bias=False))
        self.spatial = nn.Conv2d(2, 1, 7, padding=3, bias=False)

    def forward(self, x):
        x = x * torch.sigmoid(self.mlp(self.average(x)) + self.mlp(self.peak(x)))
        summary = torch.cat([torch.mean(x, dim=1, keepdim=True), torch.max(x, dim=1, keepdim=True)[0]], dim=1)
        return x * torch.sigmoid(self.spatial(summary))


class SE(nn.Module):
    def __init__(self, c):
        super().__init__()
        self.pool = nn.AdaptiveAvgPool2d(1)
        self.fc = nn.Sequential(nn.Linear(c, c // 4), nn.ReLU(), nn.Linear(c // 4, c, bias=False), nn.Sigmoid())

    def forward(self, x):
        b, c, _, _ = x.size()
        return x * self.fc(self.pool(x).view(b, c)).view(b, c, 1, 1).expand_as(x)


class ECA(nn.Module):
    def __init__(self, _channels):
        super().__init__()
        self.pool = nn.AdaptiveAvgPool2d(1)
        self.conv = nn.Conv1d(1, 1, 3, padding=1, bias=False)

    def forward(self, x):
        y = self.conv(self.pool(x).squeeze(-1).transpose(-1, -2)).transpose(-1, -2).unsqueeze(-1)
        return x * torch.sigmoid(y).expand_as(x)


class CoordinateAttention(nn.Module):
    def __init__(self, c):
        super().__init__()
        self.pool_rows, self.pool_columns = nn.AdaptiveAvgPool2d((None, 1)), nn.AdaptiveAvgPool2d((1, None))
        self.shared = nn.Sequential(nn.Conv2d(c, 8, 1), nn.BatchNorm2d(8))
        self.row_gate, self.column_gate = nn.Conv2d(8, c, 1), nn.Conv2d(8, c, 1)

    def forward(self, x):
        _, _, h, w = x.size()
        y = self.shared(torch.cat([self.pool_rows(x), self.pool_columns(x).permute(0, 1, 3, 2)], dim=2))
        rows, columns = torch.split(y * F.relu6(y + 3) / 6, [h, w], dim=2)
        return x * self.row_gate(rows).sigmoid() * self.column_gate(columns.permute(0, 1, 3, 2)).sigmoid()


class Attended(nn.Module):
    """A layer of the stock model, followed by attention."""

    def __init__(self, layer, attention):
        super().__init__()
        self.layer, self.attention = layer, attention(layer.cv2.conv.out_channels)
        self.i, self.f, self.type = layer.i, layer.f, attention.__name__

    def forward(self, x):
        return self.attention(self.layer(x))


def add_attention(model):
    for index, attention in {2: SE, 4: CoordinateAttention, 6: CBAM, 8: EVA, 13: ECA}.items():
        model.model[index] = Attended(model.model[index], attention)
    return model


if __name__ == "__main__":
    from ultralytics.nn.tasks import DetectionModel

    torch.manual_seed(0)
    detector = add_attention(DetectionModel("yolo26n.yaml", nc=4, verbose=False))
    # Untrained, BatchNorm would let the signal fade to nothing, and any graph with the right biases would match.
    for norm in detector.modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.momentum = None
            norm.reset_running_stats()
            nn.init.constant_(norm.weight, 0.5)
    with torch.no_grad():
        detector.train()(F.interpolate(torch.rand(8, 3, 8, 8), size=128) + 0.2 * torch.randn(8, 3, 128, 128))
    torch.save({"model": detector.eval(), "train_args": {"imgsz": 128}}, sys.argv[1])
