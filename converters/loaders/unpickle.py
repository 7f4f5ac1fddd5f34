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
from typing import Any, ClassVar

import torch

from edge_sdk.errors import EdgeError, first_line

_BUILDERS: dict[str, Any] = {
    "collections.OrderedDict": collections.OrderedDict,
    "_codecs.encode": _codecs.encode,
    **{f"builtins.{kind.__name__}": kind for kind in (set, frozenset, slice, complex)},
    "torch.Size": torch.Size,
    "torch.device": lambda *_: torch.device("cpu"),
    "torch._utils._rebuild_tensor_v2": torch._utils._rebuild_tensor_v2,
    "torch._utils._rebuild_parameter": torch._utils._rebuild_parameter,
    "torch._utils._rebuild_parameter_with_state": lambda data, *_: torch.nn.Parameter(data, requires_grad=False),
    "torch._tensor._rebuild_from_type_v2": lambda build, _kind, arguments, _state: build(*arguments),
    **{f"torch.{name}": value for name, value in vars(torch).items() if isinstance(value, torch.dtype)},
}


class Record:
    """Stands for an object of the class, or a call of the function, at `path`."""

    path: ClassVar[str]
    dump_patches = False  # torch asks this of every module class in the old file format
    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __new__(cls, *arguments: Any, **_: Any) -> "Record":
        record = super().__new__(cls)
        record.arguments = arguments
        return record

    def __setstate__(self, state: Any) -> None:
        self.state = state

    # A pickle fills subclasses of dict and list through these. No model needs their contents.
    def __setitem__(self, key: Any, value: Any) -> None: ...
    def append(self, item: Any) -> None: ...
    def extend(self, items: Any) -> None: ...

    @property
    def is_module(self) -> bool:
        return isinstance(self.state, dict) and "_modules" in self.state


class _InertUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        path = f"{'builtins' if module == '__builtin__' else module}.{name}"
        return _BUILDERS[path] if path in _BUILDERS else type("Record", (Record,), {"path": path})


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
