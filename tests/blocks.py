"""Small networks that between them use every op that the targets must cover. Those in FREE hold at every size."""

import torch
from torch import nn
from torch.nn import functional as F

from tests.graphs import after_conv

SIZE, OTHER_SIZE = (12, 20), (16, 28)


def layer(module):
    return after_conv(lambda m, x: m.layer(x), layer=module)


def shuffle(_, x):
    batch, channels, height, width = x.shape
    return x.view(batch, 2, channels // 2, height, width).transpose(1, 2).reshape(batch, channels, height, width)


def attention(m, x):
    batch, channels = x.shape[:2]
    query, key, value = m.qkv(x).view(batch, 3, 2, channels // 2, -1).transpose(-1, -2).unbind(1)
    return F.scaled_dot_product_attention(query, key, value).transpose(-1, -2).reshape(x.shape)


def tokens(m, x):
    flat = x.flatten(2).transpose(1, 2)
    return m.attend(flat, flat, flat, need_weights=False)[0].transpose(1, 2).reshape(x.shape)


def coordinates(m, x):
    joined = m.mix(torch.cat([x.mean(3, keepdim=True), x.mean(2, keepdim=True).permute(0, 1, 3, 2)], 2))
    rows, columns = joined.split(list(x.shape[2:]), 2)
    return x * rows.sigmoid() * columns.permute(0, 1, 3, 2).sigmoid()


def efficient_channel_attention(m, x):
    weights = m.conv(F.adaptive_avg_pool2d(x, 1).squeeze(-1).transpose(-1, -2)).transpose(-1, -2).unsqueeze(-1)
    return x * weights.sigmoid().expand_as(x)


def global_context(m, x):
    weights = m.score(x).flatten(2).softmax(-1).transpose(1, 2)
    return x + (x.flatten(2) @ weights).unsqueeze(-1)


def parameter_free_attention(_, x):
    spread = (x - x.mean((2, 3), keepdim=True)).pow(2)
    return x * torch.sigmoid(spread / (4 * (spread.mean((2, 3), keepdim=True) + 1e-4)) + 0.5)


FREE = {
    "grouped": layer(nn.Conv2d(8, 12, 3, padding=1, groups=4)),
    "depthwise x2": layer(nn.Conv2d(8, 16, 5, 2, 2, groups=8)),
    "dilated": layer(nn.Conv2d(8, 5, 3, padding=3, dilation=3)),
    "oblong": layer(nn.Conv2d(8, 5, (1, 5), (2, 1), (0, 2))),
    "reflected": layer(nn.Conv2d(8, 5, 3, padding=1, padding_mode="reflect")),
    "transposed 2": layer(nn.ConvTranspose2d(8, 6, 2, 2)),
    "transposed 3": layer(nn.ConvTranspose2d(8, 6, 3, 2, 1, output_padding=1)),
    "transposed grouped": layer(nn.ConvTranspose2d(8, 6, 4, 2, 1, groups=2)),
    "transposed odd": layer(nn.ConvTranspose2d(8, 6, 3, 2)),
    "max pool": layer(nn.MaxPool2d(3, 2, 1)),
    "max pool ceil": layer(nn.MaxPool2d(3, 2, ceil_mode=True)),
    "average pool": layer(nn.AvgPool2d(3, 1, 1)),
    "average pool uncounted": layer(nn.AvgPool2d(3, 1, 1, count_include_pad=False)),
    "average pool valid": layer(nn.AvgPool2d(2, 1)),
    "group norm": layer(nn.GroupNorm(2, 8)),
    "instance norm": layer(nn.InstanceNorm2d(8, affine=True)),
    "lone batch norm": layer(nn.Sequential(nn.ReLU(), nn.BatchNorm2d(8))),
    "layer norm": after_conv(lambda m, x: m.norm(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2), norm=nn.LayerNorm(8)),
    "channels-last linear": after_conv(
        lambda m, x: m.fc(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2), fc=nn.Linear(8, 6)
    ),
    "shuffle": after_conv(lambda m, x: shuffle(m, x + x.relu())),
    "pixel shuffle": after_conv(lambda m, x: F.pixel_shuffle(x + x.relu(), 2)),
    "pixel unshuffle": layer(nn.PixelUnshuffle(2)),
    "nearest": layer(nn.Upsample(scale_factor=3)),
    "crop": after_conv(lambda m, x: x[:, 1:6, 1:-2, 3:]),
    "row step": after_conv(lambda m, x: x[:, :, 1::3]),
    "pad": after_conv(lambda m, x: F.pad(x, (1, 2, 0, 3), value=0.5)),
    "squeeze-excite": after_conv(lambda m, x: x * m.fc(x.mean((2, 3))).sigmoid().view(1, 8, 1, 1), fc=nn.Linear(8, 8)),
    "efficient channel attention": after_conv(efficient_channel_attention, conv=nn.Conv1d(1, 1, 3, padding=1)),
    "spatial attention": after_conv(lambda m, x: x * (x.max(1)[0].unsqueeze(1) + x.mean(1, keepdim=True)).sigmoid()),
    "global maximum": after_conv(lambda m, x: x - F.adaptive_max_pool2d(x, 1)),
    "strip pooling": after_conv(lambda m, x: x * F.adaptive_avg_pool2d(x, (None, 1)) + x.sum(2, keepdim=True)),
    "global context": after_conv(global_context, score=nn.Conv2d(8, 1, 1)),
    "parameter-free attention": after_conv(parameter_free_attention),
    "self-attention": after_conv(attention, qkv=nn.Conv2d(8, 24, 1)),
    "channel softmax": after_conv(lambda m, x: x.softmax(1)),
    "normalize": after_conv(lambda m, x: F.normalize(x, dim=1)),
    "arithmetic": after_conv(lambda m, x: (1 - x).abs().add(1).sqrt().log() + 2 / x.exp() - torch.maximum(x, -x)),
    "twice the same output": after_conv(lambda m, x: (x, x, x.relu())),
    **{
        type(activation).__name__: layer(activation)
        for activation in (
            *(nn.ReLU(), nn.ReLU6(), nn.LeakyReLU(0.1), nn.PReLU(8), nn.ELU(), nn.SiLU(), nn.Mish(), nn.GELU()),
            *(nn.Hardswish(), nn.Hardsigmoid(), nn.Hardtanh(-0.2, 0.3), nn.Tanh(), nn.Softplus()),
        )
    },
    "GELU tanh": layer(nn.GELU("tanh")),
    "classifier": layer(nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 5))),
    "coordinate attention": after_conv(
        coordinates, mix=nn.Sequential(nn.Conv2d(8, 8, 1), nn.BatchNorm2d(8), nn.Hardswish())
    ),
}
FIXED = {
    "bilinear": layer(nn.Upsample(scale_factor=2, mode="bilinear")),
    "bilinear aligned": layer(nn.Upsample(size=(17, 23), mode="bilinear", align_corners=True)),
    "multi-head attention": after_conv(tokens, attend=nn.MultiheadAttention(8, 2, batch_first=True)),
    "positions": after_conv(lambda m, x: x + m.table, table=nn.Parameter(torch.zeros(1, 8, *SIZE))),
}
