"""What a statement that is not run could have changed, itself or through the functions that it mentions.

Each expression stands for the live objects that it may be. The order of statements is ignored, and the analysis repeats
until no variable gains an object.
"""

import ast
import builtins
import functools
import inspect
import types
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from edge_sdk.converters.loaders.checkpoint.unknown import Unknown
from edge_sdk.converters.loaders.checkpoint.user_code.harmless import (
    LAYER_PACKAGES,
    changed_arguments,
    changed_layers,
    changes_its_owner,
    is_users,
)
from edge_sdk.converters.loaders.checkpoint.user_code.rewriting import FUNCTIONS, parse

Objects = list[Any]
_ATOMS = (str, bytes, int, float, complex, type(None))
_ROUTINES = (types.FunctionType, types.BuiltinFunctionType)
# For one variable. More come only of confusing the namesakes in a large project, and cost minutes.
_MAX_CODE_OBJECTS = 32
_COLLECTORS = ("enumerate", "zip", "list", "tuple", "sorted", "reversed", "items", "values", "copy")


class Change(NamedTuple):
    owner: Any
    key: Any = None  # an attribute, or a key of a dict; None for anything in it
    holds: Iterable[Any] = ()
    place: str = ""


@dataclass(eq=False)
class _Scope:
    names: dict[str, Any]  # the live namespace that its assignments go to, where `local` is None
    module: dict[str, Any]
    parent: "_Scope | None" = None
    local: set[str] | None = None
    cells: dict[str, types.CellType] = field(default_factory=dict)


@dataclass(eq=False)
class _Function:
    node: Any
    scope: _Scope
    parameters: list[str]


@dataclass(eq=False)
class _Method:
    function: _Function


@dataclass(eq=False)
class _Instance:
    kind: type


@dataclass(eq=False)
class _Holder:
    """A list or dict that the analysed code would make, with this item somewhere inside."""

    item: Any


_STAND_INS = (_Function, _Method, _Instance, _Holder)
_ANYTHING = object()  # in place of every unknown value


class Effects:
    """`find_module` takes the arguments of `__import__`, and gives None for what is not loaded.

    `fields` outlives one analysis: for each attribute's name, the live objects that skipped code stored under it.
    """

    def __init__(
        self, modules: Iterable[types.ModuleType], find_module: Callable[..., Any], fields: dict[str, Objects]
    ) -> None:
        self._fields = fields
        self._classes = [kind for module in modules for kind in vars(module).values() if _is_users_class(kind)]
        self._find_module = find_module
        self._variables: dict[Any, dict[int, Any]] = defaultdict(dict)
        self._made: dict[Any, Any] = {}
        self._entered: list[_Function] = []
        self._changes: dict[tuple[int, Any], Change] = {}
        self._place = ""

    @property
    def calls_users_code(self) -> bool:
        return bool(self._entered)

    def methods_named(self, name: str) -> Objects:
        found = (vars(kind).get(name) for kind in self._classes if name != "forward")
        return [types.MethodType(method, _ANYTHING) for method in found if isinstance(method, types.FunctionType)]

    def of_calling(self, callbacks: Objects, arguments: Objects) -> list[Change]:
        """For functions that were handed to a call that did not run."""
        for callback in self._mention(callbacks):
            self._pass(callback, [], {None: arguments})
        return self.of(ast.Pass(), {}, {})

    def of(self, statement: ast.AST, names: dict[str, Any], module: dict[str, Any]) -> list[Change]:
        scope, size = _Scope(names, module), None
        while size != (size := (len(self._entered), sum(map(len, self._variables.values())))):
            self._visit(statement, scope)
            for function in self._entered:  # it grows as we go
                if isinstance(function.node, ast.Lambda):
                    self._add((function.scope, "return"), self._visit(function.node.body, function.scope))
                else:
                    self._visit_all(function.node.body, function.scope)
        for name, objects in self._variables.items():
            if isinstance(name, str):
                self._fields[name] = _distinct(self._fields.get(name, []) + _live(objects.values()))
        return list(self._changes.values())

    def _once(self, key: Any, make: Callable[[], Any]) -> Any:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def _add(self, variable: Any, objects: Objects) -> Objects:
        held = self._variables[variable]
        for value in filter(_matters, objects):
            if _is_data(value) or sum(not _is_data(other) for other in held.values()) < _MAX_CODE_OBJECTS:
                held[id(value)] = value
        return list(held.values())

    def _change(self, owners: Objects, key: Any = None, holds: Iterable[Any] = ()) -> None:
        for owner in owners:
            if not isinstance(owner, (*_ATOMS, *_STAND_INS)) and owner is not _ANYTHING:
                self._changes[id(owner), key] = Change(owner, key, _live(holds), self._place)

    def _visit_all(self, nodes: Iterable[ast.AST], scope: _Scope) -> Objects:
        return [value for node in nodes for value in self._visit(node, scope)]

    def _visit(self, node: ast.AST, scope: _Scope) -> Objects:
        if isinstance(node, ast.stmt) and hasattr(node, "lineno"):
            self._place = f"{scope.module.get('__file__')}:{node.lineno}"
        match node:
            case ast.Name(ctx=ast.Load()):
                return self._mention(self._read(node.id, scope))
            case ast.Attribute(ctx=ast.Load()):
                return self._mention(self._attribute(self._visit(node.value, scope), node.attr))
            case ast.Subscript(ctx=ast.Load()):
                self._visit(node.slice, scope)
                return self._mention(_contents(self._visit(node.value, scope), _constant(node.slice)))
            case ast.Name() | ast.Attribute() | ast.Subscript():
                self._assign(node, [], scope)
            case ast.Call():
                return self._call(node, scope)
            case ast.Assign() | ast.AnnAssign() | ast.NamedExpr() if node.value:
                values = self._visit(node.value, scope)
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    self._assign(target, values, scope)
                return values
            case ast.AugAssign(target=ast.Name(id=name)):
                self._change([value for value in self._read(name, scope) if hasattr(value, "__setitem__")])
                self._visit_all([node.target, node.value], scope)
            case ast.For() | ast.comprehension():
                values = _contents(self._visit(node.iter, scope))
                if isinstance(node, ast.For):
                    self._assign(node.target, values, scope)
                    self._visit_all([*node.body, *node.orelse], scope)
                else:
                    for name in _stored_names(node.target):  # they do not outlive the comprehension
                        self._add((self._home(name, scope), name), values + _contents(values))
                    self._visit_all(node.ifs, scope)
            case ast.Return(value=ast.expr() as value):
                self._add((scope, "return"), self._visit(value, scope))
            case ast.Import() | ast.ImportFrom():
                self._import(node, scope)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
                function = self._once(node, lambda: _new_function(node, scope.module, scope, {}))
                if not isinstance(node, ast.Lambda):
                    self._bind(node.name, [function], scope)
                return self._mention([function])
            case ast.ClassDef():
                self._bind(node.name, [], scope)
                body = self._once(node, lambda: _Scope({}, scope.module, scope, _stored_names(node)))
                self._visit_all([part for part in node.body if getattr(part, "name", "") != "forward"], body)
            case ast.List() | ast.Tuple() | ast.Set() | ast.Dict() | ast.ListComp() | ast.GeneratorExp():
                return self._holding(self._visit_all(ast.iter_child_nodes(node), scope))
            case _:
                values = self._visit_all(ast.iter_child_nodes(node), scope)
                if isinstance(node, ast.Starred) or (isinstance(node, ast.keyword) and node.arg is None):
                    return values + _contents(values)
                return values if isinstance(node, ast.IfExp | ast.BoolOp | ast.keyword) else []
        return []

    def _holding(self, items: Objects) -> Objects:
        return [
            item if isinstance(item, _Holder) else self._once(("holder", id(item)), functools.partial(_Holder, item))
            for item in items
            if _matters(item)
        ]

    def _home(self, name: str, scope: _Scope) -> _Scope:
        """The scope that a name belongs to."""
        while scope.parent and scope.local is not None and name not in scope.local:
            scope = scope.parent
        if scope.local is None or name in scope.local or name in scope.cells:
            return scope
        return self._once(id(scope.module), lambda: _Scope(scope.module, scope.module))

    def _read(self, name: str, scope: _Scope) -> Objects:
        home, live = self._home(name, scope), []
        if name in home.cells:
            with suppress(ValueError):  # the cell is empty
                live = [home.cells[name].cell_contents]
        elif home.local is None:
            live = [names[name] for names in (home.names, home.module, vars(builtins)) if name in names][:1]
        return live + self._add((home, name), [])

    def _bind(self, name: str, values: Objects, scope: _Scope) -> None:
        home = self._home(name, scope)
        held = self._add((home, name), values)
        if name in home.cells:
            self._change([home.cells[name]], "cell_contents")
        elif home.local is None:
            self._change([home.names], name, held)

    def _assign(self, target: ast.AST, values: Objects, scope: _Scope) -> None:
        match target:
            case ast.Name():
                self._bind(target.id, values, scope)
            case ast.Attribute():
                self._add(target.attr, values)
                self._change(self._visit(target.value, scope), target.attr)
            case ast.Subscript():
                for owner in self._visit(target.value, scope):
                    self._change([owner], _constant(target.slice) if isinstance(owner, dict) else None)
            case ast.Tuple() | ast.List():
                for part in target.elts:
                    self._assign(
                        part.value if isinstance(part, ast.Starred) else part, values + _contents(values), scope
                    )

    def _import(self, node: ast.Import | ast.ImportFrom, scope: _Scope) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                found = [self._find_module(alias.name, scope.module, None, ["_"] if alias.asname else [], 0)]
                self._bind(alias.asname or alias.name.partition(".")[0], found, scope)
            elif module := self._find_module(node.module or "", scope.module, None, [alias.name], node.level):
                for name, value in list(vars(module).items()):
                    if name == alias.name or (alias.name == "*" and not name.startswith("_")):
                        self._bind(alias.asname or name, [value], scope)
            else:
                self._bind(alias.asname or alias.name, [], scope)

    def _attribute(self, owners: Objects, name: str) -> Objects:
        """An object that we cannot see may be an instance of any of the user's classes."""
        if name == "forward":  # the model's own caches and counters start afresh, as they do after `torch.load`
            return []
        if name in ("__dict__", "data"):
            return owners + self._add(name, [])
        found = self._add(name, self._fields.get(name, []))
        if not owners or any(owner is _ANYTHING for owner in owners):
            owners = owners + [self._instance(kind) for kind in self._classes if name in vars(kind)]
        for owner in owners:
            if isinstance(owner, _Holder | _Function | _Method):
                continue
            kind = owner.kind if isinstance(owner, _Instance) else owner if isinstance(owner, type) else type(owner)
            value = inspect.getattr_static(kind if isinstance(owner, _Instance) else owner, name, None)
            if name == "__class__":
                found.append(kind)
            elif isinstance(value, classmethod):
                found += self._methods(value.__func__, kind)
            elif isinstance(value, types.FunctionType) and not isinstance(owner, type | types.ModuleType):
                found += self._methods(value, owner)
            elif (value is not None and not inspect.ismethoddescriptor(value)) or isinstance(value, staticmethod):
                found.append(value.__func__ if isinstance(value, staticmethod) else value)
        return found

    def _instance(self, kind: type) -> _Instance:
        return self._once(kind, lambda: _Instance(kind))

    def _methods(self, live: Any, owner: Any) -> Objects:
        methods = []
        for function in self._functions(live):
            for name in function.parameters[:1]:
                self._add((function.scope, name), [owner])
            methods.append(self._once(("method", function), functools.partial(_Method, function)))
        return methods

    def _functions(self, live: Any) -> list[_Function]:
        """A function of the user's, and those that it wraps."""
        wrapped = inspect.getattr_static(live, "__wrapped__", None) if callable(live) else None
        found = self._functions(wrapped) if callable(wrapped) else []
        if isinstance(live, types.FunctionType) and is_users(live) and not _is_in_a_fork(live):
            code = live.__code__
            cells = dict(zip(code.co_freevars, live.__closure__ or (), strict=True))
            for node in _definitions(live.__globals__).get(code.co_firstlineno, ()):
                found.append(
                    self._once((live, node), functools.partial(_new_function, node, live.__globals__, None, cells))
                )
        return found

    def _mention(self, objects: Objects) -> Objects:
        """Whatever is mentioned may be called, if only by a library that it is handed to."""
        result: Objects = []
        for value in objects:
            if isinstance(value, Unknown):
                held = self._mention(list(value.edge_sdk_holds))
                result += [_ANYTHING, *held, *self._holding(held)]
            elif isinstance(value, types.MethodType):
                result += self._mention(self._methods(value.__func__, value.__self__))
            elif isinstance(value, functools.partial):
                for function in self._mention([value.func]):
                    self._pass(function, [], {None: [*value.args, *value.keywords.values()]})
                    result.append(function)
            elif not isinstance(value, _ATOMS):
                result += [value, *self._functions(value)]
        for value in result:
            if _is_users_class(value):
                self._once(("entered", value), functools.partial(self._enter_class, value))
            elif isinstance(value, _Function | _Method):
                function = value.function if isinstance(value, _Method) else value
                self._once(("entered", function), functools.partial(self._entered.append, function))
        return _distinct(result)

    def _enter_class(self, kind: type) -> None:
        self._made["entered", kind] = None
        for name in ("__init__", "__post_init__", "__call__", "__enter__", "__iter__", "__getitem__"):
            self._mention(self._attribute([self._instance(kind)], name))

    def _pass(self, callee: Any, arguments: list[Objects], keywords: dict[str | None, Objects]) -> Objects:
        """Hand arguments to a callee, and give what it may return. Those under None may go to any parameter."""
        if _is_users_class(callee):
            for constructor in self._attribute([self._instance(callee)], "__init__"):
                self._pass(constructor, arguments, keywords)
            for name, values in keywords.items():  # a dataclass's fields
                self._add(name, values)
            return [self._instance(callee)]
        if not isinstance(callee, _Function | _Method):
            return []
        function = callee.function if isinstance(callee, _Method) else callee
        names = function.parameters[isinstance(callee, _Method) :]
        for position, name in enumerate(names):
            given = arguments[position] if position < len(arguments) else []
            self._add((function.scope, name), given + keywords.get(name, []) + keywords.get(None, []))
        for rest in filter(None, (function.node.args.vararg, function.node.args.kwarg)):
            self._add((function.scope, rest.arg), [v for part in (*arguments, *keywords.values()) for v in part])
        return self._add((function.scope, "return"), [])

    def _call(self, node: ast.Call, scope: _Scope) -> Objects:
        name = getattr(node.func, "attr", getattr(node.func, "id", ""))
        owners = self._visit(node.func.value, scope) if isinstance(node.func, ast.Attribute) else []
        is_method = isinstance(node.func, ast.Attribute)
        callees = self._mention(self._attribute(owners, name)) if is_method else self._visit(node.func, scope)
        arguments = [self._visit(argument, scope) for argument in node.args]
        keywords = {keyword.arg: self._visit(keyword, scope) for keyword in node.keywords}
        passed = [value for part in arguments for value in part]
        if any(isinstance(argument, ast.Starred) for argument in node.args):
            keywords[None] = keywords.get(None, []) + passed
        results = [value for callee in callees for value in self._pass(callee, arguments, keywords)]
        if any(isinstance(callee, _Function | _Method) or _is_users_class(callee) for callee in callees) and (
            owners or not is_method
        ):
            return results
        given = passed + _contents(keywords.get("args", []))  # as to partial, Thread and spawn
        for callback in [*(arguments[0] if arguments else ()), *keywords.get("target", ())]:
            if isinstance(callback, _Function | _Method):
                self._pass(callback, [], {None: [value for value in given if value is not callback]})
        key = _constant(node.args[1]) if name in ("setattr", "getattr", "object") and len(node.args) > 1 else None
        for kind, attribute in changed_layers(name):
            self._change([kind], attribute)
        is_of_module = any(isinstance(owner, types.ModuleType) for owner in owners)
        for changed in changed_arguments(name, is_method and not is_of_module, arguments, keywords):
            self._change(changed, key)
        if changes_its_owner(name):
            changed = [owner for owner in owners if hasattr(type(owner), name) or name == "update"]
            for key in _updated_keys(node) if name == "update" else [None]:
                self._change(changed, key)
        if name == "exec" or (name == "eval" and not is_method and scope.local is None):
            self._change([scope.module])
        return results + self._library_result(node, name, owners, arguments[0] if arguments else [], key, scope)

    def _library_result(
        self, node: ast.Call, name: str, owners: Objects, first: Objects, key: Any, scope: _Scope
    ) -> Objects:
        match name:
            case "globals":
                return [scope.module]
            case "vars":
                return first
            case "type":
                return self._attribute(first, "__class__")
            case "getattr":
                return self._mention(self._attribute(first, key) if key else _contents(first))
            case "get" | "setdefault" | "pop" if node.args:
                return self._mention(_contents(owners, _constant(node.args[0])))
            case "super":
                return []
        return self._holding(_contents(owners + first)) if name in _COLLECTORS else []


def _live(objects: Iterable[Any]) -> Objects:
    items = (value.item if isinstance(value, _Holder) else value for value in objects)
    return [value for value in items if not isinstance(value, _STAND_INS) and value is not _ANYTHING]


def _matters(value: Any) -> bool:
    """A library's function cannot be changed, and is not analysed."""
    return not isinstance(value, _ATOMS) and not (isinstance(value, _ROUTINES) and not is_users(value))


def _is_data(value: Any) -> bool:
    """Settings that exist already, so that a change to them must never be missed."""
    item = value.item if isinstance(value, _Holder) else value
    return not (isinstance(item, (*_STAND_INS, Unknown, types.ModuleType)) or callable(item))


def _is_in_a_fork(function: types.FunctionType) -> bool:
    """A copy of a library is as large as the library, and as unlikely to change its own layers' settings."""
    return function.__globals__["__name__"].partition(".")[2].partition(".")[0] in LAYER_PACKAGES


def _is_users_class(value: Any) -> bool:
    return isinstance(value, type) and is_users(value)


def _constant(node: ast.AST) -> Any:
    return node.value if isinstance(node, ast.Constant) else None


def _updated_keys(call: ast.Call) -> list[Any]:
    """None among them stands for any key."""
    listed = [key for argument in call.args for key in (argument.keys if isinstance(argument, ast.Dict) else [None])]
    return [*(key and _constant(key) for key in listed), *(keyword.arg for keyword in call.keywords)]


def _contents(owners: Objects, key: Any = None) -> Objects:
    found: Objects = []
    for owner in owners:
        if isinstance(owner, _Holder):
            found += [owner.item, owner]
        elif isinstance(owner, dict):
            found += [value for name, value in dict.items(owner) if key is None or name == key]
        elif isinstance(owner, list | tuple | set):
            found += owner
        elif isinstance(owner, types.SimpleNamespace) or (is_users(type(owner)) and hasattr(owner, "__dict__")):
            found += vars(owner).values()
    return _distinct(found)


def _distinct(objects: Objects) -> Objects:
    seen = (_ANYTHING if type(value) is Unknown and not value.edge_sdk_holds else value for value in objects)
    return list({id(value): value for value in seen if not isinstance(value, _ATOMS)}.values())


def _stored_names(node: ast.AST) -> set[str]:
    names = set()
    for part in ast.walk(node):
        if isinstance(part, ast.Name) and not isinstance(part.ctx, ast.Load):
            names.add(part.id)
        elif isinstance(part, (*FUNCTIONS, ast.ClassDef)) and part is not node:
            names.add(part.name)
        elif isinstance(part, ast.alias):
            names.add(part.asname or part.name.partition(".")[0])
    return names


def _new_function(node: Any, module: dict[str, Any], parent: _Scope | None, cells: dict[str, Any]) -> _Function:
    parameters = [argument.arg for argument in (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs)]
    shared = {name for part in ast.walk(node) if isinstance(part, ast.Global) for name in part.names} | set(cells)
    arguments = {part.arg for part in ast.walk(node.args) if isinstance(part, ast.arg)}
    return _Function(node, _Scope({}, module, parent, (_stored_names(node) - shared) | arguments, cells), parameters)


def _definitions(module: dict[str, Any]) -> dict[int, list[ast.AST]]:
    """A module's functions as they were written, by the line that their code objects give."""
    if "__edge_sdk_definitions__" not in module and "__file__" in module:
        by_line = module["__edge_sdk_definitions__"] = defaultdict(list)
        for node in ast.walk(parse(Path(module["__file__"]))):
            if isinstance(node, (*FUNCTIONS, ast.Lambda)):
                by_line[min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))].append(node)
    return module.get("__edge_sdk_definitions__", {})
