"""The classes that `--code` supplies.

Only the statements that a wanted class needs are run, so a training script does not start training.
"""

import ast
import builtins
import sys
import tokenize
import types
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from edge_sdk.errors import EdgeError, first_line
from edge_sdk.paths import find_files

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def load_classes(code: Path, paths: Collection[str]) -> dict[str, type]:
    """Those of the pickled `paths` (such as `__main__.Block`) that a file, or a folder's files, define."""
    if not code.exists():
        raise EdgeError(code, "there is no such file or folder", "Give --code the Python code of your blocks.")
    files = [code] if code.is_file() else [file for file in find_files(code, {".py"}) if _is_own(file, code)]
    sources = {file: _read(file) for file in files}
    wanted: dict[Path, list[str]] = defaultdict(list)
    for path in sorted(paths):
        name = _class_name(path)
        homes = [file for file, text in sources.items() if f"class {name}" in text and _defines(file, text, name)]
        if homes:
            wanted[_best_home(path, homes, code)].append(path)
    classes = {}
    for file, found in wanted.items():
        module = _run(file, sources[file], found, code)
        classes.update({path: getattr(module, _class_name(path)) for path in found})
    return classes


def _class_name(path: str) -> str:
    return path.rpartition(".")[2]


def _is_own(file: Path, folder: Path) -> bool:
    return "site-packages" not in file.relative_to(folder).parts


def _read(file: Path) -> str:
    try:
        with tokenize.open(file) as stream:
            return stream.read()
    except (SyntaxError, UnicodeDecodeError) as error:
        raise EdgeError(file, "the file is not UTF-8 text", "Save it as UTF-8.") from error


def _parse(file: Path, text: str) -> list[ast.stmt]:
    try:
        body = ast.parse(text, str(file)).body
    except SyntaxError as error:
        raise EdgeError(f"{file}:{error.lineno}", f"this is not valid Python ({error.msg})", "Correct it.") from error
    flat: list[ast.stmt] = []
    for statement in body:
        guarded = isinstance(statement, ast.If) and "__name__" in _reads(statement.test)
        flat += statement.body if isinstance(statement, ast.If) and guarded else [statement]
    return flat


def _defines(file: Path, text: str, name: str) -> bool:
    return any(isinstance(statement, ast.ClassDef) and statement.name == name for statement in _parse(file, text))


def _best_home(path: str, homes: list[Path], code: Path) -> Path:
    module_file = Path(*path.split(".")[:-1]).with_suffix(".py")
    matching = [file for file in homes if file.absolute().match(str(module_file))] or homes
    if len(matching) > 1:
        cause = f"{_class_name(path)} is defined in {' and in '.join(map(str, matching))}"
        raise EdgeError(code, cause, "Give --code the one file that the model was trained with.")
    return matching[0]


def _reads(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}


def _free_names(statement: ast.AST) -> set[str]:
    """The names that a statement takes from the top level of its file."""
    if isinstance(statement, ast.FunctionDef | ast.Lambda):
        inner = list(ast.walk(statement))
        local = {node.arg for node in inner if isinstance(node, ast.arg)}
        local |= {node.id for node in inner if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        return (_reads(statement) - local) | _reads(statement.args)
    if isinstance(statement, ast.Name):
        return _reads(statement)
    return set().union(*map(_free_names, ast.iter_child_nodes(statement)))


def _binds(statement: ast.AST) -> set[str]:
    """The top-level names that a statement sets or changes."""
    if isinstance(statement, _SCOPES):
        return {statement.name}
    if isinstance(statement, ast.alias):
        return {(statement.asname or statement.name).partition(".")[0]}
    if isinstance(statement, ast.Name | ast.Attribute | ast.Subscript) and isinstance(statement.ctx, ast.Store):
        return {statement.id} if isinstance(statement, ast.Name) else _reads(statement.value)
    return set().union(*map(_binds, ast.iter_child_nodes(statement)))


def _needed(body: list[ast.stmt], names: set[str]) -> list[ast.stmt]:
    names = {*names, "annotations"}  # keeps `from __future__ import annotations`
    bound = set().union(*map(_binds, body), dir(builtins))
    while True:
        kept = [statement for statement in body if _binds(statement) & names]
        more = set().union(*map(_free_names, kept))
        if more - bound:
            more.add("*")  # only a star import can supply these
        if more <= names:
            return kept
        names |= more


def _run(file: Path, text: str, paths: list[str], code: Path) -> types.ModuleType:
    module = types.ModuleType(f"edge_sdk_user_code_{abs(hash(file))}")
    module.__file__ = str(file)
    module.__package__ = paths[0].rpartition(".")[0].rpartition(".")[0]  # for a patched library's relative imports
    sys.modules[module.__name__] = module
    program = ast.Module(_needed(_parse(file, text), set(map(_class_name, paths))), [])
    search_path = sys.path[:]
    sys.path += [str(file.absolute().parent), *([str(code.absolute())] if code.is_dir() else [])]
    try:
        exec(compile(program, str(file), "exec"), vars(module))
    except Exception as error:
        cause = f"loading its classes failed ({type(error).__name__}: {first_line(error)})"
        raise EdgeError(file, cause, "Install what it imports, or move the blocks to a file of their own.") from error
    finally:
        sys.path[:] = search_path
    return module
