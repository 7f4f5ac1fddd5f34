"""A second copy of a detector, cut so that its box branches can run only where a class score passes."""

from dataclasses import replace
from functools import partial

import numpy as np

from edge_sdk.bundle.manifest import BoxBranch, Staged
from edge_sdk.converters.graph import Graph, Node
from edge_sdk.converters.passes.channels import ACTIVATIONS
from edge_sdk.converters.targets.base import Job, Target
from edge_sdk.converters.targets.parts import discard, matches_whole, runner
from edge_sdk.core.progress import say
from edge_sdk.core.tensors import Tensors
from edge_sdk.tasks.head import Head

_WORTHWHILE_SHARE = 0.08  # of the arithmetic; below it, copying the features out costs what skipping saves


def write_staged(target: Target, job: Job, head: Head) -> Staged | None:
    graph = job.graph
    chains = [_private_chain(graph, graph.outputs[level.box]) for level in head.levels]
    skipped = sum(graph.macs(node) for chain in chains for node in chain)
    if not (all(chains) and job.free_size) or skipped < _WORTHWHILE_SHARE * sum(map(graph.macs, graph.nodes)):
        return None
    outputs = {name: graph.outputs[name] for name in head.score_outputs}
    branches = []
    for level, chain in zip(head.levels, chains, strict=True):
        public, features = f"features{level.stride}", chain[-1].inputs[0]
        outputs[public] = features
        branch = replace(job, graph=graph.with_nodes(graph.nodes, {level.box: chain[0].name})).after(
            features, level.box
        )
        margin = sum(node["pads"][0] for node in chain if node.op == "Conv")
        branches.append(BoxBranch(public, margin, target.lower(branch)))
    scores = replace(job, graph=graph.with_nodes(graph.nodes, outputs), path=job.path.with_name("scores"))
    staged = Staged(target.lower(scores), tuple(branches))
    if matches_whole(target.engine, job, target.lower(job), partial(_run_stages, target, job, staged)):
        return staged
    say("The box branches give other values on their own, so the bundle will always run the whole network")
    discard(job, [*staged.scores.files, *(file for branch in branches for file in branch.network.files)])
    return None


def _run_stages(target: Target, job: Job, staged: Staged, pixels: np.ndarray) -> Tensors:
    outputs = dict(runner(target.engine, job, staged.scores)(pixels))
    for branch in staged.boxes:
        order = (1, 2, 0) if branch.network.layout == "nhwc" else (0, 1, 2)
        outputs |= runner(target.engine, job, branch.network)(outputs[branch.features][0].transpose(order))
    return outputs


def _private_chain(graph: Graph, output: str) -> list[Node]:
    """The local layers that serve this output alone, last first."""
    chain = []
    node = None if graph.consumers(output) else graph.producer(output)
    while node and (node.op in ACTIVATIONS or _keeps_size(graph, node)):
        chain.append(node)
        node = graph.private_producer(node.inputs[0])
    return chain


def _keeps_size(graph: Graph, node: Node) -> bool:
    centred = node.op == "Conv" and len(set(node["pads"])) == 1 and node["strides"] == (1, 1)
    return centred and graph.shape(node.name)[2:] == graph.shape(node.inputs[0])[2:]
