"""What a target is: a way to write a graph and a plan as an engine's files."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edge_sdk.bundle.manifest import EngineName, Layout, Network, Output
from edge_sdk.converters.graph import Graph, Node
from edge_sdk.converters.plan import Plan, Scheme
from edge_sdk.converters.probes import probe_image
from edge_sdk.core.errors import EdgeError


@dataclass(frozen=True)
class Job:
    """One network to write, as `path` plus the target's suffixes."""

    graph: Graph
    plan: Plan
    path: Path
    free_size: bool
    takes_pixels: bool = True  # False for a part that starts mid-network, which takes float32 features
    keep_layout: bool = False  # the user reads the outputs, so they stay NCHW where the engine allows

    def network(self, suffixes: tuple[str, ...], layout: Layout) -> Network:
        outputs = tuple(Output(public, self.graph.shape(name)) for public, name in self.graph.outputs.items())
        return Network(tuple(self.path.name + suffix for suffix in suffixes), self.graph.input, outputs, layout)

    def probe(self) -> np.ndarray:
        _, channels, height, width = self.graph.input_shape
        return probe_image(height, width, channels)

    def after(self, tensor: str, name: str) -> "Job":
        return replace(self, graph=self.graph.starting_at(tensor), path=self.path.with_name(name), takes_pixels=False)


@dataclass(frozen=True)
class Target:
    engine: EngineName
    scheme: Scheme
    lower: Callable[[Job], Network]
    # Rewrites into ops that the engine has. It runs before calibration, so the plan sees the final layers.
    prepare: Callable[[Graph], Graph] = lambda graph: graph
    fixed_size: bool = False
    pins_size: Callable[[Node], bool] = lambda node: False  # the engine has this op only at a stated size
    feeds_inner_tensors: bool = False  # the engine can start mid-network, so a trunk needs no files of its own
    # Called on the final files. It may add more, and returns what the user should know.
    finish: Callable[[Job], list[str]] = lambda job: []


def unsupported(node: Node, target: str, detail: str = "") -> EdgeError:
    return EdgeError(
        node.place,
        f"{target} has no {node.op}{f' {detail}' if detail else ''}",
        "Rewrite that block with other ops, or convert with --target onnx.",
    )
