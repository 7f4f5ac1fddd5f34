"""Turning a checkpoint's inert records into objects, from classes that are trusted or that the user supplied.

Nothing that can affect the output is dropped. What cannot be rebuilt becomes an `Unknown`, which the model may not use.
"""

import enum
import sys
import types
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from edge_sdk.converters.loaders.checkpoint.saved_data import DATA_BUILDERS
from edge_sdk.converters.loaders.checkpoint.trusted import find_layer, find_trusted, is_plain_type
from edge_sdk.converters.loaders.checkpoint.unknown import (
    Gap,
    UndecidedError,
    Unknown,
    UnknownModule,
    is_unknown,
    known,
    loading,
    refusing_unknowns,
)
from edge_sdk.converters.loaders.checkpoint.unpickle import Record, Reference
from edge_sdk.converters.loaders.checkpoint.user_code import Name, UserCode
from edge_sdk.converters.loaders.checkpoint.user_code.harmless import is_users
from edge_sdk.converters.loaders.checkpoint.wrappers import Wrapper, for_inference, unwrapped
from edge_sdk.converters.loaders.families import refuse_other_tasks
from edge_sdk.core.errors import EdgeError, first_line

_GIVE_CODE = "Give the Python file or folder that defines it with --code."
# They serve gradients and saving, and the exporter would call some of them.
_IDLE_HOOKS = ("_backward_", "_state_dict_", "_load_state_dict_")
_NEVER_SUPPLIED = {"torch", "numpy", *sys.stdlib_module_names} - {"__main__"}


def revive(root: Record, file: Path, code: UserCode | None = None) -> nn.Module:
    modules: list[Any] = [type(value) for value in _walk(root, set()) if isinstance(value, Record) and value.is_module]
    refuse_other_tasks((kind.qualified for kind in modules), file)
    found = _find_all(_names(root), code)
    missing = sorted({kind.path for kind in modules if found[kind.module, kind.qualified] is None})
    with refusing_unknowns(), code.running() if code else nullcontext():
        with loading():
            network = _Builder(found, missing, file, code).build(root, "")
        return for_inference(unwrapped(known(network)))


def plain_data(value: Any, file: Path) -> Any:
    """What a checkpoint holds beside its model."""
    found = {name: find_trusted(*name) for name in _names(value) if name[0] in sys.stdlib_module_names}
    with loading():
        return _Builder(found, [], file, None).build(value, "")


def _names(saved: Any) -> set[Name]:
    kinds = (value if isinstance(value, Reference) else type(value) for value in _walk(saved, set()))
    return {(kind.module, kind.qualified) for kind in kinds}


def _walk(value: Any, seen: set[int]) -> Iterator[Any]:
    """Every record and reference."""
    if id(value) in seen:
        return
    seen.add(id(value))
    parts: Any = ()
    if isinstance(value, Reference | Record):
        yield value
    if isinstance(value, Record):
        parts = (value.arguments, value.state, value.entries, value.elements)
    elif isinstance(value, dict | list | tuple | set | frozenset):
        parts = (*value, *value.values()) if isinstance(value, dict) else value
    for part in parts:
        yield from _walk(part, seen)


def _find_all(names: set[Name], code: UserCode | None) -> dict[Name, Any]:
    found = {name: find_trusted(*name) for name in names}
    if code:
        wanted = {name for name in names if name[0].partition(".")[0] not in _NEVER_SUPPLIED}
        found |= code.supply(wanted, {name for name in wanted if found[name] is not None})
        for name in names:  # the user's code vouches for the layers of the packages that it imports
            if found[name] is None and name[0].partition(".")[0] in code.libraries - _NEVER_SUPPLIED:
                found[name] = find_layer(*name)
    return found


class _Builder:
    def __init__(self, found: dict[Name, Any], missing: list[str], file: Path, code: UserCode | None) -> None:
        self._found, self._missing, self._file, self._code = found, missing, file, code
        self._built: dict[int, Any] = {}

    def build(self, value: Any, at: str) -> Any:
        """`at` is the attribute that holds the value, for messages."""
        if id(value) in self._built:
            return self._built[id(value)]
        try:
            built = self._built[id(value)] = self._build(value, at)
            return built
        except UndecidedError as error:
            gap = error.gap
        except EdgeError:
            raise
        except Exception as error:  # the file chose the arguments
            origin = f"this value, which cannot be rebuilt ({type(error).__name__}: {first_line(error)})"
            gap = Gap(self._place(at), origin, "Load the model in Python, and pass it to edge_sdk.convert.")
        is_module = isinstance(value, Record) and value.is_module
        built = self._built[id(value)] = UnknownModule(gap) if is_module else Unknown(gap)
        return built

    def _place(self, at: str) -> str:
        return f"{self._file}: attribute {at}" if at else str(self._file)

    def _build(self, value: Any, at: str) -> Any:
        if isinstance(value, dict):
            entries = self._built[id(value)] = type(value)()
            entries.update((self.build(key, at), self.build(item, at)) for key, item in value.items())
            return entries
        if type(value) in (list, tuple, set, frozenset):
            return type(value)(self.build(item, at) for item in value)
        if isinstance(value, Reference):
            found = self._find(value, at)
            # As a value, a class can be called with the file's arguments, and some libraries' constructors run text.
            is_risky = isinstance(found, type) and not (is_users(found) or is_plain_type(found) or _is_torchs(found))
            return self._unknown(value, at) if is_risky else found
        return self._build_record(value, at) if isinstance(value, Record) else value

    def _find(self, reference: Reference, at: str) -> Any:
        name = reference.module, reference.qualified
        found = self._found.get(name)
        return self._unknown(reference, at) if found is None else found

    def _unknown(self, reference: Reference, at: str) -> Unknown:
        if reference.path in self._missing:
            origin = f"classes that are not defined here: {', '.join(self._missing)}"
            return Unknown(Gap(str(self._file), origin, _GIVE_CODE.replace(" it ", " them ")))
        return Unknown(Gap(self._place(at), f"{reference.path}, which is not defined here", _GIVE_CODE))

    def _build_record(self, record: Record, at: str) -> Any:
        if record.path == "builtins.getattr":
            return self._method(record, at)
        if record.path in ("torch._tensor._rebuild_from_type_v2", "torch._utils._rebuild_parameter_with_state"):
            return self._tensor(record, at)
        if record.path == "torch._utils._rebuild_qtensor":
            raise EdgeError(self._file, "the model is already quantized", "Give the model from before `convert`.")
        if record.path in DATA_BUILDERS:
            built = DATA_BUILDERS[record.path](self.build(record.arguments, at), self.build(record.state, at))
            if isinstance(built, partial) and isinstance(built.func, types.MethodType) and not is_users(built.func):
                return self._unknown(type(record), at)  # a library's forward may have options that write files
            return built
        built = self._built[id(record)] = self._new(known(self._find(type(record), at)), record, at)
        if is_unknown(built):
            return built
        for element in record.elements:
            built.append(self.build(element, at))
        for key, item in record.entries:
            built[self.build(key, at)] = self.build(item, at)
        if isinstance(built, nn.Module) and record.is_module:
            self._fill_module(built, record.state, at)
        elif record.state is not None:
            _set_state(built, self.build(record.state, at))
        return built

    def _new(self, kind: Any, record: Record, at: str) -> Any:
        if kind is Wrapper and record.arguments:  # torch.compile saves its model as an argument
            return self.build(record.arguments[0], at)
        arguments = self.build(record.arguments, at)
        if not record.is_call:
            return kind.__new__(kind, *arguments if is_users(kind) else ())
        if is_users(kind) and self._code:
            return self._code.call(kind, *arguments)
        if is_plain_type(kind) or isinstance(kind, enum.EnumMeta):
            return kind(*arguments)
        return self._unknown(type(record), at)

    def _fill_module(self, module: nn.Module, saved: dict[str, Any], at: str) -> None:
        prefix = f"{at}." if at else ""
        state: dict[str, Any] = {}
        for key, value in saved.items():
            if key in ("_modules", "_parameters", "_buffers"):
                state[key] = {name: self.build(part, prefix + name) for name, part in value.items()}
            elif not (key.startswith(_IDLE_HOOKS) and key.endswith("hooks")):
                state[key] = self.build(value, prefix + key)
        if type(module) is Wrapper:
            state.pop("forward", None)
        nn.Module.__init__(module)
        if type(module).__module__ == nn.ReLU.__module__:
            state.setdefault("inplace", False)  # activations saved by old PyTorch lack it
        _set_state(module, state)

    def _method(self, record: Record, at: str) -> Any:
        """Such as a fused block's `forward`, which points at another method of its own."""
        owner, name = self.build(record.arguments, at)
        method = getattr(type(known(owner)), name, None)
        if is_users(method) or (isinstance(owner, nn.Module) and "forward" in name and callable(method)):
            return getattr(owner, name)
        origin = f"the method {name} of {type(owner).__name__}, which is not defined here"
        return Unknown(Gap(self._place(at), origin, _GIVE_CODE))

    def _tensor(self, record: Record, at: str) -> Tensor:
        """One of a subclass, or with attributes of its own."""
        if record.path.endswith("with_state"):
            tensor: Tensor = nn.Parameter(known(self.build(record.arguments[0], at)), requires_grad=False)
        else:
            rebuild, kind, arguments, _ = record.arguments
            tensor = self.build(rebuild(*arguments), at).as_subclass(known(self.build(kind, at)))
        _set_state(tensor, self.build(record.arguments[3], at), use_method=False)
        return tensor


def _is_torchs(kind: type) -> bool:
    return kind is Tensor or kind.__module__.startswith("torch.nn.") or isinstance(kind, enum.EnumMeta)


def _set_state(built: Any, state: Any, use_method: bool = True) -> None:
    if use_method and hasattr(type(built), "__setstate__"):
        with loading(False):  # skipping a call here would drop state
            built.__setstate__(state)
        return
    attributes, slots = state if isinstance(state, tuple) else (state, None)
    if attributes:
        vars(built).update(attributes)
    for name, value in (slots or {}).items():
        object.__setattr__(built, name, value)
