"""The arguments in a YAML row. Rows are mostly made by renaming a stock block, whose arguments mean other things."""

import inspect
from typing import Any

import msgspec
from torch import nn

from edge_sdk.core.errors import EdgeError
from edge_sdk.nn.eva import C3k2_EVA, EVABlock, EVABottleneck

_SIZES = ("c", "c1", "c2", "n")  # the parser works these out
_KINDS = {bool: "true or false", int: "a whole number", float: "a number"}


def as_keywords(block: type[nn.Module], arguments: list[Any], built_before: bool) -> dict[str, Any]:
    """What follows a row's channels, by name. Unless `built_before`, what looks meant for another block is refused."""
    parameters = _parameters(block)
    in_order = [name for name, parameter in parameters.items() if parameter.kind != parameter.KEYWORD_ONLY]
    *values, keywords = arguments if arguments and isinstance(arguments[-1], dict) else [*arguments, {}]
    positional = dict(zip(in_order, values, strict=False))
    usage = f"After the channels it takes [{', '.join(in_order)}]"
    if by_name := [name for name in parameters if name not in in_order]:
        usage += f", then any of {{{', '.join(name + ': ...' for name in by_name)}}}"

    def refusal(cause: str, advice: str = "Remove what was meant for another block.") -> EdgeError:
        return EdgeError(block.__name__, cause, f"{advice} {usage}.")

    if not built_before:
        if "k" in positional and values[1:2] == [2]:
            deliberate = f" If you do mean {in_order[1]} = 2, write {{{in_order[1]}: 2}}." if in_order[1:] else ""
            cause = "the 2 after the kernel looks like a Conv's stride, but this block halves the image by itself"
            raise refusal(cause, f"Remove it.{deliberate}")
        if block is EVABlock and positional.get("alpha") in (3, 5, 7):
            cause = f"{values[0]} looks like a kernel size, but would be alpha, a share of the channels"
            raise refusal(cause, f"Remove it, or write {{alpha: {values[0]}}}.")
    if len(values) > len(in_order):
        raise refusal(f"it has no use for {values[len(in_order) :]}")
    for name in keywords:
        if name not in parameters or name in positional:
            raise refusal(
                f"`{name}` is {'given twice' if name in positional else 'not one of its arguments'}", "Correct it."
            )

    given = positional | keywords
    for name, value in given.items():
        kind = parameters[name].annotation
        try:
            given[name] = msgspec.convert(value, kind, strict=False)  # YAML leaves 1e-2 as text
        except msgspec.ValidationError as error:
            if not built_before:
                raise refusal(f"`{name}` would be {value!r}, and must be {_KINDS[kind]}") from error
    return given


def _parameters(block: type[nn.Module]) -> dict[str, inspect.Parameter]:
    own = dict(inspect.signature(block).parameters)
    if block in (C3k2_EVA, EVABottleneck):
        del own["options"]
        own |= {name: parameter for name, parameter in _parameters(EVABlock).items() if name not in own}
    return {name: parameter for name, parameter in own.items() if name not in _SIZES}
