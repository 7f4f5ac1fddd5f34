"""Which calls a user's file may make while it loads: those that only compute, and give the same result each time."""

import argparse
import ast
import collections
import dataclasses
import functools
import importlib.util
import inspect
import json
import os
import pathlib
import re
import types
from typing import Any

import torch
import yaml
from torch import nn

PRIVATE_PREFIX = "edge_sdk_user_code_"  # begins the `__name__` of each of the user's modules
LAYER_PACKAGES = ("edge_sdk", "torch", "torchvision", "timm", "ultralytics")

_MODULES = re.compile(
    r"builtins|_?(abc|collections|functools|operator)|collections\.abc|c?math|itertools|dataclasses|enum|types|copy"
    r"|typing(_extensions)?|re|string|textwrap|numbers|fractions|contextlib|inspect"
    r"|(packaging|einops|easydict|addict|attrs?)(\..*)?|numpy(\.(_?core|lib|linalg).*)?"
    r"|torch(\.(_C(\._nn|\._linalg)?|_tensor|_jit_internal|functional|torch_version|utils\._contextlib))?"
    r"|torch\.(nn\.(modules\..*|functional)|autograd\.(grad_mode|function)|_dynamo\.mutation_guard|(cuda\.)?amp\..*)"
)
# Within those modules: files, the process's settings, chance and training.
_WORK = re.compile(
    r"open|input|exec|eval|Quitter|_Helper|breakpoint|id|hash|chdir|backward|(_?set|use|requires|_jit)_.*"
    r"|seterr.*|register_module_.*|__enter__"
    r"|.*(save|load|dump|seed|file|memmap|fromtxt).*|rand.*|(new_)?empty.*|(normal|uniform|bernoulli|multinomial)_?"
)
_WRITERS = re.compile(r"save(z|z_compressed|txt|fig|_image|_file)?|imwrite|imshow|tofile|VideoWriter")
_PATH_ARITHMETIC = ("abspath", "basename", "dirname", "join", "normpath", "realpath", "split", "splitext")
_OTHERS = (
    *(argparse.Namespace, ast.literal_eval, json.loads, yaml.safe_load, importlib.util.find_spec, re.compile),
    *(pathlib.Path, pathlib.Path.resolve, pathlib.Path.absolute, os.fspath),
    *(getattr(os.path, name) for name in _PATH_ARITHMETIC),
    *(member for member in vars(pathlib.PurePath).values() if inspect.isfunction(member)),
)
_KEEPERS = (
    dict,
    collections.OrderedDict,
    types.SimpleNamespace,
    argparse.Namespace,
    functools.partial,
    dataclasses.field,
)
_CALLERS = ("map", "filter", "sorted", "min", "max", "iter", "reduce", "starmap", "defaultdict", "apply")
_MUTATORS = re.compile(
    r"update|setdefault|pop(item|left)?|clear|(append|extend)(left)?|insert|remove|sort|reverse|add|discard|fill|put"
    r"|__(set|del)(item|attr)__|load_state_dict|register_\w+|add_module"
)
_ARGUMENT_MUTATORS = re.compile(r"shuffle|copyto|fill_diagonal|heap\w+|(set|del)(attr|item)|(_patch_)?object")
_IN_PLACE = re.compile(r"[a-z]\w*[a-z]_")


def is_users(value: Any) -> bool:
    """Whether a module, class or function was defined by the user's code."""
    if isinstance(value, types.FunctionType) and value.__globals__.get("__name__", "").startswith(PRIVATE_PREFIX):
        return True
    name = value.__name__ if isinstance(value, types.ModuleType) else getattr(value, "__module__", None)
    return isinstance(name, str) and name.startswith(PRIVATE_PREFIX)


def name_of(function: Any) -> str:
    name = getattr(function, "__name__", None)
    return name if isinstance(name, str) else type(function).__name__


def is_harmless(function: Any) -> bool:
    """The user's own functions are, as each call that they make is asked about in turn."""
    if isinstance(function, functools.partial):
        return is_harmless(function.func)
    if isinstance(function, types.MethodType):
        return is_harmless(function.__func__)
    if isinstance(function, nn.Module):
        return False
    if any(function is other for other in _OTHERS):
        return True
    if isinstance(function, type):
        draws_weights = hasattr(function, "reset_parameters") or hasattr(function, "_reset_parameters")
        return not draws_weights and all(
            is_users(base) or _computes(base, base.__module__) for base in function.__mro__
        )
    if not inspect.isroutine(function):
        return is_users(function) or _computes(function, type(function).__module__)
    owner = getattr(function, "__objclass__", type(getattr(function, "__self__", None)))
    module = getattr(function, "__module__", None) or owner.__module__
    return is_users(function) or is_users(owner) or _computes(function, module)


def _computes(function: Any, module: str) -> bool:
    return function is argparse._AttributeHolder or bool(
        (_MODULES.fullmatch(module) or function is argparse.Namespace) and not _WORK.fullmatch(name_of(function))
    )


def accepts(function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
    """Whether a harmless function stays so with these arguments."""
    if keywords.get("requires_grad") is True:
        return False
    passed = (*arguments, *keywords.values())
    return name_of(function) not in _CALLERS or is_users(function) or all(map(is_harmless, filter(callable, passed)))


def only_keeps(function: Any, arguments: tuple[Any, ...]) -> bool:
    """Whether it stores its keywords and last argument without looking at them, so that they may be unknown."""
    if any(function is keeper for keeper in _KEEPERS) or name_of(function) == "update":
        return not arguments or isinstance(arguments[0], dict | types.FunctionType)
    return function is setattr or name_of(function) == "append"


def writes_natively(function: Any) -> bool:
    """Compiled code opens files without telling Python's audit hooks."""
    return bool(_WRITERS.fullmatch(name_of(function))) and not is_users(function)


def changes_its_owner(method_name: str) -> bool:
    return bool(_MUTATORS.fullmatch(method_name) or _IN_PLACE.fullmatch(method_name))


def changed_arguments(function_name: str, is_method: bool, arguments: list[Any], keywords: dict[Any, Any]) -> list[Any]:
    """Libraries leave their arguments alone, but for these well-known cases."""
    fills = not is_method and _IN_PLACE.fullmatch(function_name)  # as those of nn.init do
    first = arguments[:1] if fills or _ARGUMENT_MUTATORS.fullmatch(function_name) else []
    namespace = arguments[1:2] if function_name.startswith("parse_") else []
    return [*first, *namespace, *(keywords[name] for name in ("out", "namespace") if name in keywords)]


def changed_layers(function_name: str) -> list[tuple[type, str]]:
    """A global hook changes what every module computes."""
    return [(nn.Module, "_call_impl")] if function_name.startswith("register_module_forward") else []


def unchanged(function: Any = None, *_: Any, **__: Any) -> Any:
    """In place of a compiler, as a call or as a decorator."""
    return unchanged if function is None else function


# The model runs on the CPU, uncompiled and in silence.
STAND_INS: dict[Any, Any] = {
    print: lambda *_, **__: None,
    **dict.fromkeys((torch.cuda.is_available, torch.backends.mps.is_available), lambda: False),
    **dict.fromkeys((torch.compile, torch.fx.wrap, unchanged), unchanged),
}
