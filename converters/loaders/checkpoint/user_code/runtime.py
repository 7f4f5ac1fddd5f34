"""What the user's rewritten code asks before it calls, reads or changes anything.

While a file loads, a call that is not plainly harmless is skipped and gives an `Unknown`. A statement that must decide
on one is given up, and all that it could have changed becomes unknown. When the model runs, reading one is refused.
"""

import ast
import importlib
import inspect
import logging
import os
import sys
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import nn

from edge_sdk.converters.loaders.checkpoint.unknown import (
    Gap,
    UndecidedError,
    Unknown,
    is_loading,
    is_unknown,
    known,
    stop_at,
    user_line,
)
from edge_sdk.converters.loaders.checkpoint.user_code import harmless
from edge_sdk.converters.loaders.checkpoint.user_code.effects import Change, Effects
from edge_sdk.converters.loaders.checkpoint.user_code.guard import forbid
from edge_sdk.converters.loaders.checkpoint.user_code.patches import Patches, PatchTarget
from edge_sdk.converters.loaders.checkpoint.user_code.rewriting import DEFINITIONS
from edge_sdk.core.errors import EdgeError, first_line

STATE_IT = "Store that value on the module before saving, or write it as a constant in the file that --code names."
_ONLY_AS_SCRIPT = "a value that is set here only when the script is run, so that importing it gives another"
_MAX_TICKS = 200_000  # calls and turns of loops in one statement; more than that is work
_READ_THEIR_CALLER = (super, globals, locals, vars)


class Runtime:
    Undecided = UndecidedError
    known = staticmethod(known)

    def __init__(self, make_effects: Callable[[], Effects], import_module: Callable[..., Any]) -> None:
        self.statements: list[ast.stmt] = []
        self.patches = Patches()
        for name in ("script", "script_if_tracing"):  # which newer releases lack
            self.patches.set(torch.jit, name, harmless.unchanged)
        self.absent_packages: list[Gap] = []
        self.attempts = self.loops = 0  # how many `try` blocks and loops of the loading file we are inside
        self._make_effects = make_effects
        self._ticks = 0
        self._forgotten: dict[int, tuple[Any, Gap]] = {}
        self._foreign: dict[int, Any] = {}
        silent = logging.Logger("user")
        silent.disabled = True
        self._stand_ins = harmless.STAND_INS | {
            logging.getLogger: lambda *_: silent,
            hasattr: self._hasattr,
            getattr: self._getattr,
            setattr: lambda owner, name, value: setattr(self.changing(owner), known(name), value),
            importlib.import_module: import_module,
        }

    # Reading

    def seen(self, value: Any) -> Any:
        if id(value) in self._forgotten:
            value = Unknown(self._forgotten[id(value)][1])
        elif value is os.environ:
            value = Unknown(Gap(user_line(), "a value from the environment", STATE_IT))
        return value if is_loading() else known(value)

    def get(self, owner: Any, name: str) -> Any:
        if _is_library(owner):
            return self.seen(self.borrowed(self.patches.get(owner, name)))
        if type(owner) is Unknown and is_loading():  # it may be an instance of any of the user's classes
            return Unknown(owner.edge_sdk_gap, [*owner.edge_sdk_holds, *self._make_effects().methods_named(name)])
        value = getattr(owner, name)
        return self.seen(self.borrowed(value) if id(owner) in self._foreign else value)

    def borrowed(self, value: Any) -> Any:
        """Note a library's own data, such as its settings, which the user's code may read but not change."""
        if not (callable(value) or isinstance(value, types.ModuleType | str | int | float | None)):
            self._foreign[id(value)] = value
        return value

    def searched(self, container: Any) -> Any:
        return _Keys(container) if type(container) is dict else container

    def _getattr(self, owner: Any, name: str, *default: Any) -> Any:
        try:
            return self.get(owner, known(name))
        except AttributeError:
            if default:
                return default[0]
            raise

    def _hasattr(self, owner: Any, name: str) -> bool:
        return known(self._getattr(known(owner), name, self)) is not self

    # Changing and calling

    def changing(self, owner: Any) -> Any:
        if type(owner) is Unknown:
            self._forget([Change(held) for held in owner.edge_sdk_holds if not callable(held)], owner.edge_sdk_gap)
        elif id(owner) in self._foreign and is_loading():
            return Unknown(Gap(user_line(), "a change to a library's data", STATE_IT))
        return PatchTarget(self.patches, owner) if _is_library(owner) else owner

    def call(self, function: Any) -> Any:
        if inspect.isroutine(function) and function in self._stand_ins:
            return self._stand_ins[function]
        if is_loading():
            self.tick()
            return function if any(function is own for own in _READ_THEIR_CALLER) else partial(self._try, function)
        if harmless.writes_natively(function):
            forbid(f"{harmless.name_of(function)}()")
        if function is os.getenv:
            self.seen(os.environ)
        return function

    def _try(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        passed = [*arguments, *keywords.values()]
        unknown = next(filter(is_unknown, [function, *passed]), None)
        if is_unknown(function):
            return self._skip(function, arguments, keywords, function.edge_sdk_gap)
        name, owner = harmless.name_of(function), getattr(function, "__self__", None)
        is_safe = harmless.is_harmless(function) and harmless.accepts(function, arguments, keywords)
        if not is_safe or (id(owner) in self._foreign and harmless.changes_its_owner(name)):
            origin = f"a value that comes from {name}(), and a conversion runs only definitions and plain settings"
            return self._skip(function, arguments, keywords, Gap(user_line(), origin, STATE_IT))
        if unknown is None or harmless.is_users(function) or harmless.only_keeps(function, arguments):
            result = function(*arguments, **keywords)
            if issubclass(type(result), type) and result.__module__ == __name__:  # namedtuple took us for its caller
                result.__module__ = sys._getframe(1).f_globals["__name__"]
            return result
        return self._skip(function, arguments, keywords, unknown.edge_sdk_gap)

    def _skip(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any], gap: Gap) -> Unknown:
        name = harmless.name_of(function)
        owner = getattr(function, "__self__", None)
        is_method = owner is not None and not _is_library(owner)
        key = arguments[1] if name in ("setattr", "_patch_object") and isinstance(arguments[1], str) else None
        changes = [Change(value, key) for value in harmless.changed_arguments(name, is_method, [*arguments], keywords)]
        changes += [Change(*member) for member in harmless.changed_layers(name)]
        if is_method and harmless.changes_its_owner(name):
            changes.append(Change(owner))
        if self.attempts or self.loops or name in ("exec", "eval"):  # it might have raised, or ended the loop
            self._forget(changes, gap)
            stop_at(gap)
        passed = [*arguments, *keywords.values()]
        callbacks = [value for value in passed if harmless.is_users(value) or type(value) is Unknown]
        callbacks += function.edge_sdk_holds if type(function) is Unknown else ()
        if isinstance(function, type) and harmless.is_users(function):
            callbacks.append(function)
        if callbacks:
            changes += self._make_effects().of_calling(callbacks, passed)
        self._forget(changes, gap)
        return Unknown(gap, [value for value in callbacks if callable(value) and not is_unknown(value)])

    # Statements

    def step(self, index: int) -> Any:
        return self._step(self.statements[index], sys._getframe(1))

    @contextmanager
    def _step(self, statement: ast.stmt, frame: types.FrameType) -> Iterator[None]:
        if self.attempts or self.loops or not is_loading():
            yield
            return
        self._ticks = 0
        try:
            yield
        except EdgeError:
            raise
        except UndecidedError as error:
            self.give_up(statement, frame.f_locals, frame.f_globals, error.gap)
        except (Exception, SystemExit) as error:
            origin = f"what this statement sets, and it fails ({type(error).__name__}: {first_line(error)})"
            gap = Gap(f"{frame.f_code.co_filename}:{statement.lineno}", origin, "Correct it.")
            self.give_up(statement, frame.f_locals, frame.f_globals, gap)
        finally:
            self.attempts = self.loops = 0  # a generator may have been left inside one

    def entry(self, index: int, compute: Callable[[], Any]) -> Any:
        """One value among a file's settings. If it is unknown, the others still stand."""
        if self.attempts or self.loops:
            return compute()
        try:
            return compute()
        except UndecidedError as error:
            self.give_up(self.statements[index], compute.__globals__, compute.__globals__, error.gap)
            return Unknown(error.gap)

    def admits(self, index: int) -> bool:
        """Under the main guard, only what gives new names their one possible meaning is run."""
        statement, names = self.statements[index], sys._getframe(1).f_globals
        if isinstance(statement, ast.Import | ast.ImportFrom):
            return True
        if isinstance(statement, DEFINITIONS) and statement.name not in names:
            return True
        effects = self._make_effects()
        changes = effects.of(statement, names, names)
        only_adds = all(owner is names and key is not None and key not in names for owner, key, *_ in changes)
        defines = any(isinstance(part, DEFINITIONS) for part in ast.walk(statement))
        if changes and only_adds and (defines or not effects.calls_users_code):
            return True
        self._forget(changes, Gap("", _ONLY_AS_SCRIPT, STATE_IT))
        return False

    def ambiguous(self) -> Unknown:
        return Unknown(Gap(user_line(), _ONLY_AS_SCRIPT, STATE_IT))

    @contextmanager
    def attempt(self, has_fallback: bool) -> Iterator[None]:
        absent = len(self.absent_packages)
        self.attempts += 1
        try:
            yield
        finally:
            self.attempts = max(self.attempts - 1, 0)
        if has_fallback and self.absent_packages[absent:]:  # a module that it imported would have failed here
            stop_at(self.absent_packages[absent])

    @contextmanager
    def loop(self) -> Iterator[None]:
        self.loops += 1
        try:
            yield
        finally:
            self.loops = max(self.loops - 1, 0)

    def tick(self) -> None:
        self._ticks += is_loading()
        if self._ticks > _MAX_TICKS and is_loading():
            stop_at(Gap(user_line(), "the result of this long computation, which is not run", STATE_IT))

    # Forgetting

    def give_up(self, statement: ast.AST, names: dict[str, Any], module: dict[str, Any], gap: Gap) -> None:
        self._forget(self._make_effects().of(statement, names, module), gap)

    def _forget(self, changes: list[Change], reason: Gap) -> None:
        """A reason without a place takes that of each change."""
        for owner, key, holds, place in changes:
            if id(owner) in self._foreign or owner is os.environ or is_unknown(owner):
                continue
            gap = replace(reason, place=reason.place or place)
            value = Unknown(gap, list(holds))
            if key is None:
                self._forget_all(owner, gap)
            elif isinstance(owner, dict):
                dict.__setitem__(owner, key, value)
                if key in getattr(owner, "__dict__", ()):  # as EasyDict keeps each value twice
                    vars(owner)[key] = value
            elif _is_library(owner):
                self.patches.set(owner, key, value)
            else:
                try:
                    (setattr if isinstance(owner, type) else object.__setattr__)(owner, key, value)
                except (AttributeError, TypeError):
                    self._forget_all(owner, gap)

    def _forget_all(self, owner: Any, gap: Gap) -> None:
        """Modules and layers' classes stay usable: it is their settings that a loop over options replaces."""
        is_namespace = isinstance(owner, dict) and "__builtins__" in owner
        if _is_library(owner):
            return
        if (
            is_namespace
            or isinstance(owner, types.ModuleType)
            or (isinstance(owner, type) and issubclass(owner, nn.Module))
        ):
            names = owner if is_namespace else vars(owner)
            settings = [
                name
                for name, value in names.items()
                if not (name.startswith("__") or callable(value) or inspect.ismodule(value) or inspect.isroutine(value))
            ]
            self._forget([Change(owner, name) for name in settings], gap)
        elif not isinstance(owner, str | int | float | tuple | None):
            self._forgotten[id(owner)] = owner, gap


class _Keys:
    def __init__(self, entries: dict[Any, Any]) -> None:
        self._entries = entries

    def __contains__(self, key: Any) -> bool:
        return known(self._entries.get(key, self)) is not self


def _is_library(value: Any) -> bool:
    return issubclass(type(value), types.ModuleType | type) and not harmless.is_users(value)
