"""A second copy of a model, cut so that the branches of its head can run only where a result needs them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from edge_sdk.bundle.manifest import Branch, Network, Staged
from edge_sdk.converters.graph import Graph, Node
from edge_sdk.converters.passes.channels import ACTIVATIONS
from edge_sdk.converters.passes.resampling import repeat_factor
from edge_sdk.converters.targets.base import Job, Target
from edge_sdk.converters.targets.parts import discard, matches_whole, open_lowered
from edge_sdk.core.progress import say
from edge_sdk.core.tensors import Tensors
from edge_sdk.inference.sparse import SparseEngine
from edge_sdk.tasks.head import Head

_WORTHWHILE_SHARE = 0.08  # of the arithmetic; below it, copying the features out costs what skipping saves

Chains = dict[str, list[Node]]  # for some outputs, the layers that serve each alone, last first


def cell_branches(graph: Graph, head: Head, free_size: bool) -> list[Chains]:
    """For each level, the layers that will run only around the cells that pass. Empty if the network stays whole."""
    branches = [_chains(graph, level.box, level.extra) for level in head.levels]
    shared = _private_chain(graph, graph.outputs[head.prototypes]) if head.prototypes else []
    skipped = sum(map(graph.macs, [*layers_of(branches), *shared]))
    worthwhile = all(branches) and skipped >= _WORTHWHILE_SHARE * sum(map(graph.macs, graph.nodes))
    return branches if free_size and worthwhile else []


def layers_of(branches: Sequence[Chains]) -> list[Node]:
    return [node for chains in branches for chain in chains.values() for node in chain]


def write_staged(target: Target, job: Job, whole: Network, head: Head) -> Staged | None:
    graph, boxes = job.graph, cell_branches(job.graph, head, job.free_size)
    if not boxes:
        return None
    prototypes = _chains(graph, head.prototypes) if head.prototypes else {}
    separate = {name for chains in (*boxes, prototypes) for name in chains}
    public = {tensor: name for name, tensor in graph.outputs.items() if name not in separate}

    def write_branch(chains: Chains, features_name: str) -> Branch:
        first, features = next((name, chain[-1].inputs[0]) for name, chain in chains.items())
        part = graph.with_nodes(graph.nodes, {name: chain[0].name for name, chain in chains.items()})
        margin = max(_margin(graph, chain) for chain in chains.values())
        network = target.lower(replace(job, graph=part).after(features, first))
        return Branch(public.setdefault(features, features_name), margin, network)

    branches = [write_branch(each, f"features{level.stride}") for each, level in zip(boxes, head.levels, strict=True)]
    shared = write_branch(prototypes, "features") if prototypes else None
    trunk = graph.with_nodes(graph.nodes, {name: tensor for tensor, name in public.items()})
    staged = Staged(target.lower(replace(job, graph=trunk, path=job.path.with_name("scores"))), tuple(branches), shared)
    engine = SparseEngine(partial(open_lowered, target.engine, job), 1, whole, staged)
    if matches_whole(target.engine, job, whole, partial(_run_in_windows, engine, staged.branches)):
        return staged
    say("The head's branches give other values on their own, so the bundle will always run the whole network")
    discard(job, [*staged.scores.files, *(file for branch in staged.branches for file in branch.network.files)])
    return None


def _run_in_windows(engine: SparseEngine, branches: Sequence[Branch], pixels: np.ndarray) -> Tensors:
    """A quarter of each map at a time, so that the cuts are checked too."""
    outputs = engine.run(pixels, conf=1)
    for name in (branch.network.outputs[0].name for branch in branches):
        rows, columns = np.indices(outputs[name].shape[2:])
        for lower, right in product((False, True), repeat=2):
            outputs.fill(name, ((rows > rows.mean()) == lower) & ((columns > columns.mean()) == right))
    return outputs


def _chains(graph: Graph, main: str, other: str | None = None) -> Chains:
    """`other` shares the branch if it reads the same features."""
    own, shared = (_private_chain(graph, graph.outputs[name]) if name else [] for name in (main, other))
    if own and other and shared and shared[-1].inputs == own[-1].inputs:
        return {main: own, other: shared}
    return {main: own} if own else {}


def _private_chain(graph: Graph, output: str) -> list[Node]:
    chain = []
    node = None if graph.consumers(output) else graph.producer(output)
    while node and _is_local(graph, node):
        chain.append(node)
        node = graph.private_producer(node.inputs[0])
    return chain


def _is_local(graph: Graph, node: Node) -> bool:
    """Whether it gives the same on a window as on the whole map, but for a margin."""
    if node.op == "Conv":
        centred = len(set(node["pads"])) == 1 and node["strides"] == (1, 1)
        return centred and graph.shape(node.name)[2:] == graph.shape(node.inputs[0])[2:]
    if node.op == "ConvTranspose":
        step = node["strides"][0]
        tiles = node["weight"].shape[2:] == node["strides"] == (step, step) and not any(node["pads"])
        return tiles and graph.shape(node.name)[2] == step * graph.shape(node.inputs[0])[2]
    return node.op in ACTIVATIONS or node.op == "DepthToSpace" or repeat_factor(node) > 0


def _margin(graph: Graph, chain: list[Node]) -> int:
    """In cells of the features, which are larger than those of a layer that follows an upsampling."""
    rows = graph.shape(chain[-1].inputs[0])[2]
    return math.ceil(sum(node["pads"][0] * rows / graph.shape(node.name)[2] for node in chain if node.op == "Conv"))
