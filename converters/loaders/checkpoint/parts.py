"""A block that only shares its name with a class must not be run as that class."""

import re
import types
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from edge_sdk.converters.loaders.checkpoint.user_code import UserCode
from edge_sdk.converters.loaders.checkpoint.user_code.harmless import is_users
from edge_sdk.core.errors import EdgeError

CHANGED_CLASS = "Its class was changed for training: give the file that defines it with --code."
_CONTAINERS = (nn.ModuleList, nn.ModuleDict, nn.ParameterList, nn.ParameterDict)
_PASSIVE = (nn.Identity, nn.Dropout, nn.Sequential, *_CONTAINERS)
_FOR_TRAINING = re.compile(r"criterion|loss|transform|augment|metric|teacher|activation_post_process", re.IGNORECASE)


class _TensorLog(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.seen: set[int] = set()

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        for value in (*args, *kwargs.values()):
            self.seen.update(map(id, value) if isinstance(value, list | tuple) else [id(value)])
        return func(*args, **kwargs)


def check_parts(network: nn.Module, run: Callable[[], object], place: object, code: UserCode | None) -> None:
    """Refuse a part that nothing uses and that its owner's code never names. An auxiliary classifier is named."""
    words = code.words if code else set()
    strangers = [
        (path, module, name, part)
        for path, module in network.named_modules()
        for name, part in _parts(module)
        if not _is_expected(type(module), name, words)
    ]
    if not strangers:
        return
    log = _TensorLog()
    with ExitStack() as hooks, log:
        for module in network.modules():
            hooks.enter_context(module.register_forward_pre_hook(lambda called, _: log.seen.add(id(called))))
        run()
    idle = [row for row in strangers if id(row[1]) in log.seen and _is_idle(row[3], log.seen)]
    if idle:
        path, module, *_ = idle[0]
        unused = ", ".join(name for _, owner, name, _ in idle if owner is module)
        whose = "given" if is_users(type(module)) else "stock"
        cause = f"it has parts that the {whose} {type(module).__name__} never uses: {unused}"
        raise EdgeError(f"{place}: module {path or 'at the top'}", cause, CHANGED_CLASS)


def _parts(module: nn.Module) -> list[tuple[str, Any]]:
    return [*module.named_children(), *module.named_parameters(recurse=False)]


def _is_expected(kind: Any, name: str, users_words: set[str]) -> bool:
    spellings = {name, name.rstrip("0123456789")}  # as in f"stage{index}"
    is_named = name in _names_in(kind) or (is_users(kind) and spellings & users_words)
    return bool(kind in _PASSIVE or is_named or _FOR_TRAINING.search(name))


@cache
def _names_in(kind: type) -> frozenset[str]:
    methods = [method for base in kind.__mro__ if base is not nn.Module for method in vars(base).values()]
    functions = [getattr(method, "__wrapped__", method) for method in methods]
    return frozenset(name for f in functions if isinstance(f, types.FunctionType) for name in _code_names(f.__code__))


def _code_names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _code_names(constant)
        elif isinstance(constant, str):
            yield constant


def _is_idle(part: nn.Module | torch.Tensor, seen: set[int]) -> bool:
    if id(part) in seen or isinstance(part, torch.Tensor):
        return id(part) not in seen
    if isinstance(part, _PASSIVE):
        return any(_is_idle(child, seen) for _, child in _parts(part))
    return not any(id(piece) in seen for piece in (*part.parameters(), *part.modules()))
