"""Values that cannot be known without running what must not run. They may be carried about, but never used."""

import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NoReturn

from torch import nn

from edge_sdk.core.errors import EdgeError

RUNTIME_NAME = "_edge_sdk_"  # the builtin through which the user's rewritten code reaches us

_loading = ContextVar("loading", default=False)
_uses: ContextVar[list[EdgeError] | None] = ContextVar("uses", default=None)


@dataclass(frozen=True)
class Gap:
    """Why a value is unknown. `origin` completes "the model needs ..."."""

    place: str
    origin: str
    next_step: str


class UndecidedError(BaseException):
    """An unknown value was used. It is no `Exception`, so that a model's own fallbacks do not hide it."""

    def __init__(self, gap: Gap) -> None:
        line = user_line()
        user = f"the model, at {line}," if line and line != gap.place else "the model"
        self.gap, self.refusal = gap, EdgeError(gap.place, f"{user} needs {gap.origin}", gap.next_step)


def stop_at(gap: Gap) -> NoReturn:
    error = UndecidedError(gap)
    if (uses := _uses.get()) is not None and not is_loading():
        uses.append(error.refusal)
    raise error


def user_line() -> str:
    """The innermost line of the user's code that is running."""
    frames = traceback.walk_stack(sys._getframe())
    return next((f"{f.f_code.co_filename}:{line}" for f, line in frames if RUNTIME_NAME in f.f_builtins), "")


class Unknown:
    """While code is being loaded, whatever is computed from it is unknown too. At any other time, using it stops."""

    __slots__ = ("edge_sdk_gap", "edge_sdk_holds")
    edge_sdk_gap: Gap
    edge_sdk_holds: Sequence[Any]  # known objects that it may be, or may call

    def __init__(self, gap: Gap, holds: Sequence[Any] = ()) -> None:
        object.__setattr__(self, "edge_sdk_gap", gap)
        object.__setattr__(self, "edge_sdk_holds", holds)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name not in (
            "__version__",
            "__dict__",
        ):  # libraries probe every value for their protocols
            raise AttributeError(name)
        return _spread(self)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return _class_of(self)


class UnknownModule(nn.Module):
    """A saved module whose class is not at hand."""

    def __init__(self, gap: Gap) -> None:
        super().__init__()
        self.edge_sdk_gap = gap

    def forward(self, *_: Any, **__: Any) -> NoReturn:
        stop_at(self.edge_sdk_gap)

    def __getattr__(self, name: str) -> Any:
        return super().__getattr__(name) if _uses.get() is None or name.startswith("_") else self.forward()

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return _class_of(self)


def is_unknown(value: Any) -> bool:
    return type(value) in (Unknown, UnknownModule)


def known(value: Any) -> Any:
    return _stop(value) if is_unknown(value) else value


def _stop(value: Any, *_: Any, **__: Any) -> NoReturn:
    stop_at(value.edge_sdk_gap)


def _spread(value: Unknown, *_: Any, **__: Any) -> Unknown:
    return Unknown(value.edge_sdk_gap, value.edge_sdk_holds) if is_loading() else _stop(value)


def _class_of(value: Any) -> type:
    """What `isinstance` asks. Only the model's own forward is stopped by it."""
    return type(value) if _uses.get() is None or is_loading() else _stop(value)


_ARITHMETIC = ("add", "sub", "mul", "matmul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "lshift")
_SPREADING = (
    *(side + name for name in (*_ARITHMETIC, "rshift") for side in ("", "r")),
    *("eq", "ne", "lt", "le", "gt", "ge", "neg", "pos", "abs", "invert", "round"),
    *("call", "enter", "getitem", "setitem", "delitem", "setattr", "delattr"),
)
_DECIDING = ("bool", "int", "float", "index", "len", "iter", "contains", "hash", "str", "format", "mro_entries")
for _name in _SPREADING:
    setattr(Unknown, f"__{_name}__", _spread)
for _name in _DECIDING:
    setattr(Unknown, f"__{_name}__", _stop)
Unknown.__exit__ = lambda *_: False  # type: ignore[attr-defined]
for _name in ("len", "iter", "getitem"):
    setattr(UnknownModule, f"__{_name}__", _stop)
UnknownModule.__bool__ = lambda _: True  # type: ignore[attr-defined]


def is_loading() -> bool:
    return _loading.get()


@contextmanager
def holding(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def loading(is_on: bool = True) -> AbstractContextManager[None]:
    return holding(_loading, is_on)


@contextmanager
def refusing_unknowns() -> Iterator[None]:
    try:
        yield
    except UndecidedError as error:
        raise error.refusal from None


def watched(forward: Callable[..., Any], *arguments: Any) -> Any:
    """Run a model. A use of an unknown value is refused even where some library swallowed the error."""
    uses: list[EdgeError] = []
    try:
        with holding(_uses, uses):
            return forward(*arguments)
    finally:
        if uses:
            raise uses[0] from None
