"""Importing the user's modules privately: rewritten, with no bytecode cached, and with their own `sys.path`."""

import builtins
import importlib
import importlib.util
import itertools
import site
import sys
import sysconfig
import types
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from edge_sdk.converters.loaders.checkpoint.unknown import RUNTIME_NAME, Gap, Unknown, is_loading, loading, user_line
from edge_sdk.converters.loaders.checkpoint.user_code.effects import Effects
from edge_sdk.converters.loaders.checkpoint.user_code.guard import unguarded
from edge_sdk.converters.loaders.checkpoint.user_code.harmless import LAYER_PACKAGES, PRIVATE_PREFIX
from edge_sdk.converters.loaders.checkpoint.user_code.rewriting import compile_watched
from edge_sdk.converters.loaders.checkpoint.user_code.runtime import STATE_IT, Runtime
from edge_sdk.core.errors import EdgeError, first_line
from edge_sdk.core.offline import require_ultralytics

_serial = itertools.count()


class Importer:
    def __init__(self, home: Path) -> None:
        self._home = home  # where its scripts are run from
        self.modules: dict[str, types.ModuleType] = {}
        make_effects = partial(Effects, self.modules.values(), self._find_for_analysis, {})
        self.runtime = Runtime(make_effects, self._import_module)
        self._prefix = f"{PRIVATE_PREFIX}{next(_serial)}."
        self._builtins = vars(builtins) | {RUNTIME_NAME: self.runtime, "__import__": self._import}
        self._sys: Any = _private_sys(f"{self._prefix}sys", home)
        self.may_load = True  # else code is analysed against only the modules that are loaded
        self.libraries: set[str] = set()  # the installed packages that the code imports

    def add_root(self, folder: Path) -> None:
        self._sys.path.append(str(folder))

    def load(self, name: str, file: Path, package: str | None = None) -> types.ModuleType:
        """Run a file, or open a folder, as the module `name`. A file runs once, whatever it is called."""
        for module in self.modules.values():
            if vars(module).get("__file__") == str(file):
                return module
        module = self.modules[name] = types.ModuleType(self._prefix + name)
        self._sys.modules[name] = self._sys.modules[module.__name__] = module
        is_package = file.is_dir() or file.name == "__init__.py"
        module.__package__ = package or (name if is_package else name.rpartition(".")[0])
        if is_package:
            module.__path__ = [str(file if file.is_dir() else file.parent)]
        if file.is_file():
            vars(module).update(__file__=str(file), __builtins__=self._builtins)
            with self._fresh_file(module):
                exec(compile_watched(file, self.runtime.statements), vars(module))
        return module

    @contextmanager
    def _fresh_file(self, module: types.ModuleType) -> Iterator[None]:
        runtime = self.runtime
        outer, runtime.attempts, runtime.loops = (runtime.attempts, runtime.loops), 0, 0
        sys.modules[module.__name__] = module  # dataclasses and enums look their module up
        try:
            with loading():
                yield
        finally:
            del sys.modules[module.__name__]
            runtime.attempts, runtime.loops = outer

    def own_module(self, name: str) -> types.ModuleType | None:
        """The user's module of this name, or None if it is a library's or nobody's."""
        if name in self.modules or not self.may_load:
            return self.modules.get(name)
        parent_name, _, last = name.rpartition(".")
        if not parent_name:
            file = self._find_top_level(name)
            return self.load(name, file) if file else None
        parent = self.own_module(parent_name)
        if name in self.modules:  # its package imported it
            return self.modules[name]
        file = _find(last, vars(parent).get("__path__", ())) if parent else None
        if file is None:
            return None
        module = self.modules[name] = self.load(name, file)
        setattr(parent, last, module)
        return module

    def _find_top_level(self, name: str) -> Path | None:
        if name in sys.stdlib_module_names or name == "__main__":
            return None
        folders = [self._home / folder for folder in self._sys.path if isinstance(folder, str | Path)]
        file = _find(name, folders)
        if file and file.is_file():
            return file
        try:
            spec = importlib.util.find_spec(name)
        except ValueError:  # a module that was made in memory
            return file
        if spec is None:
            return file
        if name in LAYER_PACKAGES:  # even where they are installed as editable
            return None
        found = Path(spec.origin or next(iter(spec.submodule_search_locations or ()), ""))
        if _is_installed(found) or not (found.suffix == ".py" or found.is_dir()):
            return None
        return file or found

    def _import_module(self, name: str, package: str | None = None) -> Any:
        name = importlib.util.resolve_name(name, package).removeprefix(self._prefix)
        return self._import(name, None, None, ["_"])

    def _import(
        self, name: str, names: Any = None, _: Any = None, fromlist: Any = (), level: int = 0, library: Any = None
    ) -> Any:
        if level:
            name = importlib.util.resolve_name("." * level + name, names["__package__"])
        top = name.partition(".")[0]
        if name == "sys":
            return self._sys
        module = self.own_module(name)
        if module is None:
            if top in self.modules and top not in LAYER_PACKAGES:
                return self._absent(name, ModuleNotFoundError(f"No module named {name!r}"))
            return (library or self._import_library)(name, fromlist or ())
        for member in vars(module).get("__all__", ()) if fromlist == ("*",) else fromlist or ():
            if member not in vars(module):
                self.own_module(f"{name}.{member}")
        return module if fromlist else self.modules[top]

    def _import_library(self, name: str, fromlist: Sequence[str]) -> Any:
        if name.partition(".")[0] == "ultralytics":
            with suppress(EdgeError), unguarded():  # its absence is dealt with below
                require_ultralytics()
        try:
            module = __import__(name, fromlist=fromlist)
        except Exception as error:  # a broken installation can raise anything
            return self._absent(name, error)
        self.libraries.add(name.partition(".")[0])
        for member in fromlist:
            self.runtime.borrowed(vars(module).get(member))
        patched = self.runtime.patches.of(module)
        return types.SimpleNamespace(**vars(module) | patched) if patched.keys() & set(fromlist) else module

    def _absent(self, name: str, error: Exception) -> Unknown:
        if self.runtime.attempts or not is_loading():
            raise error
        origin = f"{name}, which cannot be imported here ({first_line(error)})"
        gap = Gap(user_line(), origin, "Install it, or give --code the folder that holds it.")
        self.runtime.absent_packages.append(gap)
        return Unknown(gap)

    def _find_for_analysis(self, name: str, names: Any, _: Any, fromlist: Any, level: int) -> Any:
        def loaded_library(name: str, fromlist: Sequence[str]) -> Any:
            return sys.modules.get(name if fromlist else name.partition(".")[0])

        try:
            module = self._import(name, names, None, fromlist, level, loaded_library)
        except ImportError:
            return None
        return module if isinstance(module, types.ModuleType) else None


def _private_sys(name: str, home: Path) -> types.ModuleType:
    module = types.ModuleType(name)
    argv = Unknown(Gap("sys.argv", "a value from the command line", STATE_IT))
    vars(module).update({key: value for key, value in vars(sys).items() if not key.startswith("__")})
    vars(module).update(path=[str(home)], modules=dict(sys.modules), argv=argv, meta_path=[], path_hooks=[])
    return module


def _find(name: str, folders: Sequence[str | Path]) -> Path | None:
    """A package's `__init__.py` or a module's file, else a plain folder."""
    files = (file for folder in folders for file in (Path(folder, name, "__init__.py"), Path(folder, f"{name}.py")))
    plain = (Path(folder, name) for folder in folders)
    found = next(filter(Path.is_file, files), None) or next(filter(Path.is_dir, plain), None)
    return found and found.resolve()


def _is_installed(file: Path) -> bool:
    homes = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return "site-packages" in file.parts or any(map(file.is_relative_to, homes))
