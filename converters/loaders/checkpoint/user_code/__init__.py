"""The definitions that `--code` supplies, loaded without doing any of the work that its scripts would do."""

import re
import types
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

from edge_sdk.converters.loaders.checkpoint.unknown import Gap, loading
from edge_sdk.converters.loaders.checkpoint.user_code.guard import guarded
from edge_sdk.converters.loaders.checkpoint.user_code.importer import Importer
from edge_sdk.converters.loaders.checkpoint.user_code.patches import replaced
from edge_sdk.converters.loaders.checkpoint.user_code.rewriting import DEFINITIONS, parse, top_level
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.paths import find_files

Name = tuple[str, str]  # a module and a qualified name in it, as a pickle has them
_SAVES_A_MODEL = re.compile(r"torch\.save\(|\.train\(\s*(data|\*\*)")


class UserCode:
    def __init__(self, code: Path) -> None:
        if not code.exists():
            raise EdgeError(code, "there is no such file or folder", "Give --code the Python code of your blocks.")
        self._code = code = code.resolve()
        found = [code] if code.is_file() else find_files(code, {".py"})
        self._files = [file for file in found if "site-packages" not in file.parts[len(code.parts) :]]
        self._importer = Importer(code.parent if code.is_file() else code)

    @cached_property
    def _texts(self) -> dict[Path, str]:
        return {file: file.read_text(encoding="utf-8", errors="replace") for file in self._files}

    @property
    def words(self) -> set[str]:
        """Every name that the code mentions."""
        loaded = [Path(module.__file__) for module in self._importer.modules.values() if hasattr(module, "__file__")]  # type: ignore[arg-type]
        texts = [*self._texts.values(), *(file.read_text(encoding="utf-8", errors="replace") for file in loaded)]
        return {word for text in texts for word in re.findall(r"\w+", text)}

    @property
    def libraries(self) -> set[str]:
        return self._importer.libraries

    @contextmanager
    def running(self) -> Iterator[None]:
        with guarded(), self._importer.runtime.patches.applied():
            yield

    def call(self, function: Any, *arguments: Any) -> Any:
        """Call one of the user's functions on a checkpoint's behalf, under the rules for loading."""
        runtime = self._importer.runtime
        with runtime.attempt(has_fallback=False):  # all of it runs, or its result is unknown
            return runtime.call(function)(*arguments)

    def supply(self, wanted: Collection[Name], stock: Collection[Name]) -> dict[Name, Any]:
        """Those of the names in a checkpoint that the code defines. `stock` are those that we have without it."""
        with guarded(), loading():
            modules = sorted({module for module, _ in wanted})
            homes = {module: file for module in modules if (file := self._file_of(module))}
            for module, file in homes.items():
                self._importer.add_root(file.parents[module.count(".") + (file.name == "__init__.py")])
            if self._code.is_file() and self._code not in homes.values():
                self._load(self._code, next((m for m, name in sorted(wanted) if self._defines(self._code, name)), ""))
            supplied = {name: self._find(name, name in stock) for name in sorted(wanted)}
            self._heed_other_scripts()
        return {name: value for name, value in supplied.items() if value is not None}

    def _file_of(self, module: str) -> Path | None:
        """The file whose path ends as the module's name does."""
        stem = module.replace(".", "/")
        matching = [file for file in self._files if file.match(f"{stem}.py") or file.match(f"{stem}/__init__.py")]
        nearest = [file for file in matching if len(file.parts) == min(len(other.parts) for other in matching)]
        return self._only(nearest, module)

    def _only(self, files: list[Path], name: str) -> Path | None:
        if len(files) > 1:
            cause = f"{name} is defined in {' and in '.join(map(str, files))}"
            raise EdgeError(self._code, cause, "Give --code the one file that the model was trained with.")
        return files[0] if files else None

    def _find(self, name: Name, is_stock: bool) -> Any:
        """Where the checkpoint says that it lives, else wherever something of that name is defined."""
        module_name, qualified = name
        module = self._importer.own_module(module_name) if all(map(str.isidentifier, module_name.split("."))) else None
        if module is None or qualified.partition(".")[0] not in vars(module):
            homes = [file for file in self._files if self._defines(file, qualified)]
            savers = [file for file in homes if _SAVES_A_MODEL.search(self._texts[file])]
            # What a training script defines is saved under `__main__`, so it only shares a stock class's name.
            homes = [file for file in homes if file not in savers] if is_stock else savers or homes
            if not (file := self._only(homes, qualified)):
                return None
            module = self._load(file, module_name)
        return reduce(self._member, qualified.split("."), module)

    def _member(self, owner: Any, name: str) -> Any:
        return self._importer.runtime.seen(getattr(owner, name, None)) if owner is not None else None

    def _defines(self, file: Path, qualified: str) -> bool:
        name = qualified.partition(".")[0]
        escaped, text = re.escape(name), self._texts[file]
        if re.search(rf"""^{escaped} *= *[\w.]+\(\s*['"]{escaped}['"]""", text, re.MULTILINE):  # as namedtuple is used
            return True
        is_mentioned = re.search(rf"\b(class|def)\s+{escaped}\b", text)
        nodes = top_level(parse(file)) if is_mentioned else ()
        return any(isinstance(node, DEFINITIONS) and node.name == name for node in nodes)

    def _load(self, file: Path, pickled_as: str) -> types.ModuleType:
        """A file from inside a package is imported as part of it; a lone one borrows the package that it was in."""
        root = next(folder for folder in file.parents if not (folder / "__init__.py").exists())
        for folder in (file.parent, root):
            self._importer.add_root(folder)
        package = ".".join(file.parent.relative_to(root).parts) or pickled_as.rpartition(".")[0]
        return self._importer.load(f"script{self._files.index(file)}", file, package)

    def _heed_other_scripts(self) -> None:
        """Any of a folder's training scripts may have run, so what they change in the model's modules is unknown."""
        loaded = {vars(module).get("__file__") for module in self._importer.modules.values()}
        for file in self._files:
            is_script = "__main__" in self._texts[file] or not file.with_name("__init__.py").exists()
            if is_script and str(file) not in loaded and _SAVES_A_MODEL.search(self._texts[file]):
                # One that does not parse did not run.
                with suppress(EdgeError), replaced(self._importer, "may_load", False):
                    names = {"__package__": "", "__file__": str(file)}
                    gap = Gap("", "a value that this script changes", "Give --code the script that trained it.")
                    self._importer.runtime.give_up(parse(file), names, names, gap)
