"""Exact rewrites of the graph. Each rule looks at one node; `_STAGES` is their order."""

from dataclasses import replace

from edge_sdk.converters.graph import Graph, Node, Rule, rewrite
from edge_sdk.converters.passes import (
    activations,
    affine,
    attention,
    channels,
    cleanup,
    coordinate_attention,
    focus,
    movement,
    norms,
    pooling,
    resampling,
)
from edge_sdk.converters.pixel_formats import PixelFormat

PIXELS = "pixels"

_SIMPLIFY: list[Rule] = [
    cleanup.share_duplicates,
    channels.select_channels,
    channels.merge_selections,
    channels.separate_runs,
    cleanup.share_duplicates,
    channels.split_convolution,  # before `join_selections`, which would make the picks overlap
    channels.join_selections,
    channels.delay_selection,
    channels.fold_selection_into_reader,
    focus.fold_focus,
    affine.batch_norm_as_affine,
    affine.arithmetic_as_affine,
    affine.fold_affine_backward,
    affine.fold_affine_forward,
    affine.shrink_gate_scale,
    cleanup.fold_padding,
    resampling.standard_depth_to_space,
]

# Within a stage, rules repeat until none matches.
_STAGES: list[list[Rule]] = [
    # Whole patterns first, while their parts are as the exporter wrote them.
    [activations.fuse_activation, focus.slices_to_space_to_depth, norms.fuse_group_norm, attention.unflatten_attention],
    [movement.recognise_movement, cleanup.drop_expand, cleanup.merge_reshapes, pooling.keep_reduced_axes],
    [pooling.pool_as_reduction, pooling.reduction_as_global_pool, pooling.chain_max_pools, cleanup.merge_reshapes],
    [cleanup.squeeze_transpose, cleanup.merge_reshapes],
    _SIMPLIFY,
    [coordinate_attention.undo_spatial_concat, cleanup.free_flatten, resampling.stepped_slice_as_convolution],
    [resampling.convolve_before_upsampling],
]


def optimise(graph: Graph, pixel_format: PixelFormat) -> Graph:
    """A smaller graph with the same outputs, which takes the camera's 0-255 BGR pixels."""
    graph = _take_pixels(graph, pixel_format)
    for rules in _STAGES:
        graph = rewrite(graph, rules)
    return _renumber(graph)


def _renumber(graph: Graph) -> Graph:
    """Short names that every file format accepts, the same on each run."""
    names = {graph.input: PIXELS} | {node.name: f"t{number}" for number, node in enumerate(graph.nodes)}
    nodes = [
        replace(node, name=names[node.name], inputs=tuple(names[name] for name in node.inputs)) for node in graph.nodes
    ]
    return Graph(nodes, PIXELS, graph.input_shape, {public: names[name] for public, name in graph.outputs.items()})


def _take_pixels(graph: Graph, pixel_format: PixelFormat) -> Graph:
    count = graph.input_shape[1]
    scale, shift = pixel_format.affine(count)
    front = [
        Node("Channels", ("edge_sdk.pixels",), "edge_sdk.ordered", {"indices": pixel_format.order(count)}, "input"),
        Node("Affine", ("edge_sdk.ordered",), graph.input, {"scale": scale, "shift": shift}, "input"),
    ]
    return Graph([*front, *graph.nodes], "edge_sdk.pixels", graph.input_shape, graph.outputs)
