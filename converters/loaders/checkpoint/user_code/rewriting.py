"""Compiling a user's file so that it asks the runtime before each call, read and change.

    GAIN = scale(args.gain)     becomes     with _edge_sdk_.step(7):
                                                GAIN = call(seen(scale))(get(seen(args), "gain"))

Line numbers stay, so errors point into the user's own file.
"""

import ast
import copy
import tokenize
from collections.abc import Iterator
from pathlib import Path
from types import CodeType
from typing import Any

from edge_sdk.converters.loaders.checkpoint.unknown import RUNTIME_NAME
from edge_sdk.core.errors import EdgeError

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)


def parse(file: Path) -> ast.Module:
    try:
        with tokenize.open(file) as stream:
            text = stream.read()
    except (SyntaxError, UnicodeDecodeError) as error:
        raise EdgeError(file, "the file is not UTF-8 text", "Save it as UTF-8.") from error
    try:
        return ast.parse(text, str(file))
    except SyntaxError as error:
        raise EdgeError(f"{file}:{error.lineno}", f"this is not valid Python ({error.msg})", "Correct it.") from error


def top_level(node: ast.AST) -> Iterator[ast.AST]:
    """What lies outside every function and class, and those definitions themselves."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, (*DEFINITIONS, ast.Lambda)):
            yield from top_level(child)


def compile_watched(file: Path, statements: list[ast.stmt]) -> CodeType:
    """Each step's statement is appended to `statements`, and the step is given its index."""
    written = parse(file)
    tree = ast.Module(_Rewriter(written, statements).steps(written.body), [])
    return compile(ast.fix_missing_locations(tree), str(file), "exec", dont_inherit=True)


def _member(name: str) -> ast.expr:
    return ast.Attribute(ast.Name(RUNTIME_NAME, ast.Load()), name, ast.Load())


def _ask(name: str, at: ast.AST, *arguments: Any) -> ast.expr:
    nodes = [value if isinstance(value, ast.expr) else ast.Constant(value) for value in arguments]
    return ast.copy_location(ast.Call(_member(name), nodes, []), at)


def _within(context: ast.expr, body: list[ast.stmt]) -> ast.stmt:
    return ast.copy_location(ast.With([ast.withitem(context)], body), context)


def _main_guard(statement: ast.stmt) -> tuple[list[ast.stmt], list[ast.stmt]] | None:
    """What only an import runs, and what only running the script does."""
    if not isinstance(statement, ast.If):
        return None
    test = ast.unparse(statement.test)
    if test in ("__name__ == '__main__'", "'__main__' == __name__"):
        return statement.orelse, statement.body
    return ([], [statement]) if "__name__" in test and "__main__" in test else None


class _Rewriter(ast.NodeTransformer):
    def __init__(self, tree: ast.Module, statements: list[ast.stmt]) -> None:
        self._outermost = set(top_level(tree))
        self._statements = statements

    def steps(self, body: list[ast.stmt], as_script: bool = False) -> list[ast.stmt]:
        """The statements of a file or class, each of which can be given up without losing the others."""
        result: list[ast.stmt] = []
        for statement in body:
            is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
            if is_text or (isinstance(statement, ast.ImportFrom) and statement.module == "__future__"):
                result.append(statement)
            elif not as_script and (branches := _main_guard(statement)):
                result += self.steps(branches[0]) + self.steps(branches[1], as_script=True)
            elif isinstance(statement, ast.Import | ast.ImportFrom) and len(statement.names) > 1:
                for alias in statement.names:
                    single = copy.copy(statement)
                    single.names = [alias]
                    result.append(self._step(single, as_script))
            else:
                result.append(self._step(statement, as_script))
        return result

    def _step(self, statement: ast.stmt, as_script: bool) -> ast.stmt:
        index = len(self._statements)
        self._statements.append(statement)
        rewritten: ast.stmt
        if isinstance(statement, ast.If):
            test = self.visit(statement.test)
            if "__main__" in ast.unparse(statement.test):
                test = _ask("ambiguous", statement)
            rewritten = ast.If(test, self.steps(statement.body), self.steps(statement.orelse))
        else:
            rewritten = self.visit(statement)
        ast.copy_location(rewritten, statement)
        if as_script:
            rewritten = ast.copy_location(ast.If(_ask("admits", statement, index), [rewritten], []), statement)
        return _within(_ask("step", statement, index), [rewritten])

    def generic_visit(self, node: ast.AST) -> Any:
        """Builds a new tree, as the statements that were kept must stay as they were written."""
        if isinstance(node, ast.pattern):
            return node
        node = copy.copy(node)
        for field, value in ast.iter_fields(node):
            if isinstance(value, list):
                setattr(node, field, list(value))
        return super().generic_visit(node)

    def _entry(self, value: ast.expr) -> ast.expr:
        if not isinstance(value, ast.JoinedStr | ast.IfExp | ast.BoolOp | ast.BinOp) or value not in self._outermost:
            return self.visit(value)
        self._statements.append(ast.copy_location(ast.Expr(value), value))
        index, no_parameters = len(self._statements) - 1, ast.arguments([], [], None, [], [], None, [])
        return _ask("entry", value, index, ast.Lambda(no_parameters, self.visit(value)))

    def visit_Dict(self, node: ast.Dict) -> ast.expr:
        keys = [key and self.visit(key) for key in node.keys]
        return ast.copy_location(ast.Dict(keys, list(map(self._entry, node.values))), node)

    def visit_keyword(self, node: ast.keyword) -> ast.keyword:
        return ast.copy_location(ast.keyword(node.arg, self._entry(node.value)), node)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return _ask("seen", node, node) if isinstance(node.ctx, ast.Load) else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        is_mangled = node.attr.startswith("__") and not node.attr.endswith("__")
        if isinstance(node.ctx, ast.Load) and not is_mangled:
            return _ask("get", node, self.visit(node.value), node.attr)
        return self.visit_Subscript(node)

    def visit_Subscript(self, node: ast.Attribute | ast.Subscript) -> ast.expr:
        node = self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            return _ask("seen", node, node)
        node.value = _ask("changing", node, node.value)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        node = self.generic_visit(node)
        node.func = _ask("call", node, node.func)
        return _ask("seen", node, node)

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        """No object can tell that it is the subject of `is`, nor a dict that a key of its may be absent."""
        node = self.generic_visit(node)
        if any(isinstance(op, ast.Is | ast.IsNot) for op in node.ops):
            node.left, *node.comparators = (_ask("known", node, side) for side in (node.left, *node.comparators))
        elif isinstance(node.ops[0], ast.In | ast.NotIn) and len(node.ops) == 1:
            node.comparators = [_ask("searched", node, node.comparators[0])]
        return node

    def visit_Match(self, node: ast.Match) -> ast.stmt:
        node = self.generic_visit(node)
        node.subject = _ask("known", node, node.subject)
        return node

    def visit_arg(self, node: ast.arg) -> ast.arg:
        return ast.copy_location(ast.arg(node.arg), node)  # an annotation may name a package that is absent

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        rewritten = self.generic_visit(node)
        rewritten.annotation = node.annotation  # dataclasses read its text
        return rewritten

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.stmt:
        node = self.generic_visit(node)
        node.returns = None
        node.decorator_list = [_ask("call", decorator, decorator) for decorator in node.decorator_list]
        return node

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.stmt:
        header = copy.copy(node)
        header.body = []
        header = self.generic_visit(header)
        header.decorator_list = [_ask("call", decorator, decorator) for decorator in header.decorator_list]
        header.body = self.steps(node.body)
        return header

    def visit_Try(self, node: ast.Try) -> ast.stmt:
        node = self.generic_visit(node)
        if node.handlers:
            has_fallback = any(
                isinstance(part, (*DEFINITIONS, ast.Assign)) for handler in node.handlers for part in handler.body
            )
            node.body = [_within(_ask("attempt", node, has_fallback), node.body)]
            node.handlers.insert(0, ast.ExceptHandler(_member("Undecided"), None, [ast.Raise()]))
        return node

    def visit_With(self, node: ast.With) -> ast.stmt:
        catches = any("suppress(" in ast.unparse(item) for item in node.items)
        node = self.generic_visit(node)
        if catches:
            node.body = [_within(_ask("attempt", node, False), node.body)]
        return node

    def visit_For(self, node: ast.For | ast.While) -> ast.stmt:
        node = self.generic_visit(node)
        node.body.insert(0, ast.copy_location(ast.Expr(_ask("tick", node)), node))
        return _within(_ask("loop", node), [node])

    def visit_While(self, node: ast.While) -> ast.stmt:
        return self.visit_For(node)
