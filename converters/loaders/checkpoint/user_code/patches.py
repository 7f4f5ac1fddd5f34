"""A script's changes to installed libraries. They hold while its model runs, and leave no trace."""

import threading
import types
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Any

_ABSENT = object()
_LAYER_CODE = ("torch.nn.", "torchvision.", "timm.", "ultralytics.", "edge_sdk.")  # not settings such as torch.backends


class Patches:
    def __init__(self) -> None:
        self._changes: dict[Any, dict[str, Any]] = {}

    def set(self, owner: Any, name: str, value: Any) -> None:
        self._changes.setdefault(owner, {})[name] = value

    def of(self, owner: Any) -> dict[str, Any]:
        return self._changes.get(owner, {})

    def get(self, owner: Any, name: str) -> Any:
        """An attribute of a library's module or class, as the user's code sees it."""
        if name not in self.of(owner):
            return getattr(owner, name)
        value = self.of(owner)[name]
        return value.__get__(None, owner) if isinstance(value, classmethod | staticmethod) else value

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Let the libraries' own layers see the changes too."""
        with ExitStack() as stack:
            for owner, changes in self._changes.items():
                home = owner.__module__ if isinstance(owner, type) else owner.__name__
                if home == "torch" or f"{home}.".startswith(_LAYER_CODE):
                    for name, value in changes.items():
                        stack.enter_context(replaced(owner, name, value))
            yield


class PatchTarget:
    """Takes a library's place on the left of an assignment."""

    def __init__(self, patches: Patches, owner: Any) -> None:
        vars(self).update(_edge_sdk_patches=patches, _edge_sdk_owner=owner)

    def __getattr__(self, name: str) -> Any:
        return self._edge_sdk_patches.get(self._edge_sdk_owner, name)

    def __setattr__(self, name: str, value: Any) -> None:
        self._edge_sdk_patches.set(self._edge_sdk_owner, name, value)


@contextmanager
def replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    """Set an attribute for a while. Where it is a function, other threads still get the original."""
    own, original, thread = vars(owner).get(name, _ABSENT), getattr(owner, name, None), threading.get_ident()

    def for_this_thread(*arguments: Any, **keywords: Any) -> Any:
        chosen: Any = value if threading.get_ident() == thread else original
        return chosen(*arguments, **keywords)

    is_function = isinstance(original, types.FunctionType | types.BuiltinFunctionType) and callable(value)
    binds_alike = not isinstance(owner, type) or (
        not isinstance(own, staticmethod) and not isinstance(value, staticmethod | type)
    )
    setattr(owner, name, wraps(original)(for_this_thread) if is_function and binds_alike else value)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if own is _ABSENT:
            delattr(owner, name)
        else:
            setattr(owner, name, own)
