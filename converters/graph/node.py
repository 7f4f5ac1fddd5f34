"""One operation of a graph."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np

Shape = tuple[int, ...]
_serial = count()


@dataclass(frozen=True, eq=False)
class Node:
    op: str
    inputs: tuple[str, ...]
    name: str
    attrs: Mapping[str, Any] = field(default_factory=dict)
    module: str = ""  # where it stands in the user's model

    def __getitem__(self, attribute: str) -> Any:
        return self.attrs[attribute]

    def get(self, attribute: str, default: Any = None) -> Any:
        return self.attrs.get(attribute, default)

    def edited(self, *inputs: "Node | str", **attrs: Any) -> "Node":
        """The same op under a new name, with other inputs or attributes."""
        return self.derive(self.op, *(inputs or self.inputs), **{**self.attrs, **attrs})

    def derive(self, op: str, *inputs: "Node | str", **attrs: Any) -> "Node":
        """A new node that belongs to the same module. It brings along the nodes among its inputs."""
        names = tuple(source if isinstance(source, str) else source.name for source in inputs)
        parents = tuple(source for source in inputs if isinstance(source, Node))
        return _Derived(op, names, f"{op.lower()}_{next(_serial)}", attrs, self.module, parents)

    def constant(self, value: Any) -> "Node":
        return self.derive("Constant", value=np.asarray(value, np.float32))

    @property
    def place(self) -> str:
        return f"module {self.module}" if self.module else f"the model's own forward (tensor {self.name})"


@dataclass(frozen=True, eq=False)
class _Derived(Node):
    parents: tuple[Node, ...] = ()


def unroll(result: Node, name: str | None = None) -> list[Node]:
    """A derived node and those that it brought along, in running order. The last is called `name`."""
    ordered: dict[str, Node] = {}

    def visit(node: Node) -> None:
        if isinstance(node, _Derived) and node.name not in ordered:
            for parent in node.parents:
                visit(parent)
            ordered[node.name] = Node(node.op, node.inputs, node.name, node.attrs, node.module)

    visit(result)
    *others, last = ordered.values()
    return [*others, replace(last, name=name or last.name)]
