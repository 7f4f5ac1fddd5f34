"""A block that only shares its name with a stock one must not be run as the stock one."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from edge_sdk.converters.loaders.families import describe
from edge_sdk.converters.loaders.tracing import failing_module
from edge_sdk.errors import EdgeError, first_line

_ADVICE = "Its class was changed for training: give the file that defines it with --code."
_PASSIVE = (nn.Identity, nn.Dropout, nn.ModuleList, nn.ModuleDict, nn.ParameterList, nn.Sequential)


class _TensorLog(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.seen: set[int] = set()

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        for value in (*args, *kwargs.values()):
            self.seen.update(map(id, value) if isinstance(value, list | tuple) else [id(value)])
        return func(*args, **kwargs)


def check_parts(network: nn.Module, file: Path, supplied: Collection[type]) -> None:
    """Run a detector once. A missing part makes it fail, and an extra part is one that nothing used."""
    family = describe(network, file)
    if family.head is None:
        return  # the size that it accepts is not known yet, and its layers come straight from their own library
    log = _TensorLog()
    hooks = [
        module.register_forward_pre_hook(lambda called, _: log.seen.add(id(called))) for module in network.modules()
    ]
    side = family.input.height if supplied else 4 * family.input.stride
    try:
        with torch.no_grad(), log:
            network(torch.zeros(1, family.input.channels, side, side))
    except Exception as error:
        place = f"{file}: {failing_module(network, error)}"
        raise EdgeError(place, f"it does not fit the class of that name ({first_line(error)})", _ADVICE) from error
    finally:
        for hook in hooks:
            hook.remove()

    for path, module in network.named_modules():
        if id(module) not in log.seen or type(module) in supplied or type(module).__module__.startswith("torch."):
            continue
        unused = [name for name, part in module.named_children() if _is_idle(part, log.seen)]
        unused += [name for name, part in module.named_parameters(recurse=False) if id(part) not in log.seen]
        if unused:
            cause = f"it has parts that the stock {type(module).__name__} never uses: {', '.join(unused)}"
            raise EdgeError(f"{file}: module {path or 'at the top'}", cause, _ADVICE)


def _is_idle(part: nn.Module, seen: set[int]) -> bool:
    if id(part) in seen:
        return False
    if isinstance(part, _PASSIVE):
        return any(_is_idle(child, seen) for child in part.children())
    return not any(id(parameter) in seen for parameter in part.parameters())
