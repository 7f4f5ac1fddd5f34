"""A model as a chain of smaller ones, which a CPU and an integer-only NPU run in turn."""

from collections import defaultdict
from collections.abc import Collection

import onnx
from onnx.utils import Extractor


def split_by_processor(model: onnx.ModelProto, on_npu: Collection[str]) -> dict[str, onnx.ModelProto]:
    """By file name, in running order. A part reads by name what earlier ones wrote."""
    # Turns count back from the end, and the odd ones are the NPU's. Running each node as late as it can keeps a
    # weight with its layer, and an int8 op with the nodes that mark its operands.
    first_read = {output.name: 0 for output in model.graph.output}
    turns = defaultdict(list)
    for node in reversed(model.graph.node):
        turn = first_read[node.output[0]]
        turn += turn % 2 != (node.name in on_npu)
        turns[turn].append(node)
        first_read.update({name: max(turn, first_read.get(name, 0)) for name in node.input})

    constants = {"", *(tensor.name for tensor in model.graph.initializer)}
    wanted = {output.name for output in model.graph.output}
    extractor, parts = Extractor(onnx.shape_inference.infer_shapes(model)), {}
    for turn, nodes in sorted(turns.items()):
        written = {node.output[0] for node in nodes}
        read = {name for node in nodes for name in node.input} - written - constants
        name = f"part-{max(turns) - turn}-{'npu' if turn % 2 else 'cpu'}.onnx"
        parts[name] = extractor.extract_model(sorted(read), sorted(written & wanted))
        wanted |= read
    return dict(reversed(parts.items()))
