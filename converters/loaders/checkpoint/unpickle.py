"""Reading a checkpoint without running anything that it names.

Tensors and plain containers are rebuilt. Every other class or function becomes an inert `Record` of what the file said.
"""

import _codecs
import collections
import pickle
import tarfile
import types
import warnings
import zipfile
from pathlib import Path
from typing import Any

import torch

from edge_sdk.core.errors import EdgeError, first_line

_BUILDERS: dict[str, Any] = {
    "collections.OrderedDict": collections.OrderedDict,
    "_codecs.encode": _codecs.encode,
    **{f"builtins.{kind.__name__}": kind for kind in (set, frozenset, slice, complex)},
    "torch.Size": torch.Size,
    "torch.device": lambda *_: torch.device("cpu"),
    "torch._utils._rebuild_tensor_v2": torch._utils._rebuild_tensor_v2,
    "torch._utils._rebuild_parameter": torch._utils._rebuild_parameter,
    **{
        f"torch.{name}": value
        for name, value in vars(torch).items()
        if isinstance(value, torch.dtype | torch.qscheme | torch.memory_format)
    },
}
_PYTHON_2_NAMES = {"__builtin__": "builtins", "copy_reg": "copyreg"}  # the protocol that torch writes still uses them


class Reference(type):
    """Stands for the class or function that the file names. Calling it gives a `Record` of the call."""

    module: str
    qualified: str

    def __call__(cls, *arguments: Any) -> Any:
        if cls.path == "builtins.getattr" and isinstance(arguments[0], Reference):  # a nested class, or a member
            return _reference(arguments[0].module, f"{arguments[0].qualified}.{arguments[1]}")
        record = Record.__new__(cls, *arguments)  # type: ignore[arg-type]
        record.is_call = True
        return record

    @property
    def path(cls) -> str:
        return f"{cls.module}.{cls.qualified}"


class Record(metaclass=Reference):
    """All that the file says of one object."""

    dump_patches = False  # torch asks this of every module class in the old file format
    is_call = False  # if not, the object is made without its constructor
    state: Any = None
    arguments: tuple[Any, ...]
    entries: list[tuple[Any, Any]]  # of a subclass of dict
    elements: list[Any]  # of a subclass of list

    def __new__(cls, *arguments: Any) -> "Record":
        record = super().__new__(cls)
        record.arguments, record.entries, record.elements = arguments, [], []
        return record

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.entries.append((key, value))

    def append(self, element: Any) -> None:
        self.elements.append(element)

    @property
    def path(self) -> str:
        return type(self).path  # type: ignore[return-value]

    @property
    def is_module(self) -> bool:
        return isinstance(self.state, dict) and "_modules" in self.state


def _reference(module: str, qualified: str) -> Reference:
    return Reference("Record", (Record,), {"module": module, "qualified": qualified})


class _InertUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        module = _PYTHON_2_NAMES.get(module, module)
        return _BUILDERS[path] if (path := f"{module}.{name}") in _BUILDERS else _reference(module, name)


_INERT_PICKLE = types.ModuleType("inert_pickle")
vars(_INERT_PICKLE).update(Unpickler=_InertUnpickler, load=lambda file, **kw: _InertUnpickler(file, **kw).load())


def read_checkpoint(file: Path) -> Any:
    _check_container(file)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # old files carry their classes' source, and torch compares it
            return torch.load(file, map_location="cpu", pickle_module=_INERT_PICKLE, weights_only=False)
    except Exception as error:  # a damaged pickle can raise anything
        cause = f"the checkpoint is truncated or damaged ({first_line(error)})"
        raise EdgeError(file, cause, "Copy or download it again.") from error


def _check_container(file: Path) -> None:
    """`torch.load` hands TorchScript and tar files to loaders that the inert unpickler does not guard."""
    with file.open("rb") as stream:
        start = stream.read(4)
    if start == b"PK\x03\x04":
        if not zipfile.is_zipfile(file):
            raise EdgeError(file, "the checkpoint is truncated", "Copy or download it again.")
        with zipfile.ZipFile(file) as archive:
            if any(name.lower().endswith("constants.pkl") for name in archive.namelist()):
                raise EdgeError(
                    file, "this is TorchScript, which is a program", "Give the training checkpoint or ONNX."
                )
    elif not start.startswith(b"\x80") or tarfile.is_tarfile(file):
        raise EdgeError(file, "this is not a PyTorch checkpoint", "Give a .pt, .pth or .onnx file.")
