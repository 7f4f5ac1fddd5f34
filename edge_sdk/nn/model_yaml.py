"""Build an Ultralytics model YAML that names our blocks.

Ultralytics scales width and depth only for a fixed list of its own classes. So it is given a stock block in place of
each of ours, and the sizes that it works out for that stand-in are the sizes of our block.
"""

from collections.abc import Callable
from typing import Any

from torch import nn

from edge_sdk.core.errors import EdgeError
from edge_sdk.nn import stems
from edge_sdk.nn.conv import Conv
from edge_sdk.nn.eva import C3k2_EVA, EVABlock, EVABottleneck
from edge_sdk.nn.focus import Focus
from edge_sdk.nn.row_arguments import as_keywords

Parsed = tuple[nn.Sequential, list[int]]
_BUILT = "edge_sdk_built"

BLOCKS: dict[str, type[nn.Module]] = {
    block.__name__: block
    for block in (
        Focus,
        stems.GroupNormFocus,
        stems.ShuffleFocus,
        stems.AttentionFocus,
        stems.CrossStageFocus,
        stems.DynamicFocus,
        stems.StrideStem,
        stems.SeparableStem,
        EVABlock,
        EVABottleneck,
        C3k2_EVA,
    )
}


def parse_model(stock_parser: Callable[..., Parsed], d: dict[str, Any], ch: int, verbose: bool = True) -> Parsed:
    """Ultralytics' `parse_model`, with its argument names, for YAMLs with or without our blocks."""
    if not _names_our_blocks(d):
        return stock_parser(d, ch, verbose)
    rows = d["backbone"] + d["head"]
    stand_ins = [_stand_in(index, row) for index, row in enumerate(rows)]
    layers, saved = stock_parser({**d, "backbone": stand_ins, "head": []}, ch, False)
    for index, (source, _, name, arguments) in enumerate(rows):
        if name not in BLOCKS:
            continue
        try:
            layer = _build(BLOCKS[name], layers[index], arguments[1:], _BUILT in d)
        except EdgeError as error:
            raise EdgeError(_place(index, name), error.cause, error.next_step) from error
        size = sum(parameter.numel() for parameter in layer.parameters())
        vars(layer).update(i=index, f=source, type=f"edge_sdk.nn.{name}", np=size)  # Ultralytics reads these
        layers[index] = layer
    if verbose:
        _log(layers)
    return layers, saved


def mark_as_built(d: dict[str, Any]) -> dict[str, Any]:
    """A checkpoint's YAML, whose rows are taken as they stand, however doubtful."""
    return {**d, _BUILT: True} if _names_our_blocks(d) else d


def _names_our_blocks(d: dict[str, Any]) -> bool:
    return any(name in BLOCKS for _, _, name, _ in [*d.get("backbone", ()), *d.get("head", ())])


def _stand_in(index: int, row: list[Any]) -> list[Any]:
    source, repeats, name, arguments = row
    if name not in BLOCKS:
        return row
    if not arguments or type(arguments[0]) is not int or arguments[0] < 1:
        raise EdgeError(_place(index, name), f"its arguments are {arguments}", "Start them with the output channels.")
    return [source, repeats, "C3k2" if BLOCKS[name] is C3k2_EVA else "Conv", arguments[:1]]


def _build(block: type[nn.Module], stand_in: Any, arguments: list[Any], built_before: bool) -> nn.Module:
    if isinstance(stand_in, nn.Sequential):
        return nn.Sequential(*(_build(block, repeat, arguments, built_before) for repeat in stand_in))
    first, last = (stand_in.cv1, stand_in.cv2) if block is C3k2_EVA else (stand_in, stand_in)
    sizes = [first.conv.in_channels, last.conv.out_channels]
    if block is C3k2_EVA:
        sizes.append(len(stand_in.m))
    elif block is EVABlock and (outputs := sizes.pop()) != sizes[0]:
        cause = f"it keeps its {sizes[0]} input channels, but is asked for {outputs}"
        raise EdgeError("EVABlock", cause, "Give it the width of the layer before it.")
    layer = block(*sizes, **as_keywords(block, arguments, built_before))
    if not isinstance(first.act, nn.SiLU):  # the YAML has an `activation`
        for module in layer.modules():
            if isinstance(module, Conv | stems.GroupNormFocus):
                module.act = first.act
    return layer


def _place(index: int, name: str) -> str:
    return f"model YAML, layer {index} ({name})"


def _log(layers: nn.Sequential) -> None:
    from ultralytics.utils import LOGGER

    LOGGER.info(f"\n{'layer':>5}  {'from':<14}{'params':>9}  module")
    for layer in layers:
        LOGGER.info(f"{layer.i:>5}  {layer.f!s:<14}{layer.np:>9}  {layer.type}")
