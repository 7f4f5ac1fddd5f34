"""Files for TensorRT, in opset 17: the last that TensorRT 8.6 (JetPack 6.0) reads."""

import onnx
from onnx import helper, numpy_helper

from edge_sdk.converters.targets.base import Job, unsupported
from edge_sdk.converters.targets.onnx.model import onnx_model

_OPSET = 17


def tensorrt_model(job: Job) -> onnx.ModelProto:
    model, _ = onnx_model(job, cast_pixels=True)  # TensorRT takes uint8 only as a Cast's input
    model.opset_import[0].version = _OPSET
    _state_axes_as_attributes(model.graph)
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = model.ir_version, {"": _OPSET}
    for proto in model.graph.node:
        if node := job.graph.producer(proto.name):  # any other is of our own making
            try:
                onnx.checker.check_node(proto, context)
            except onnx.checker.ValidationError as error:
                raise unsupported(node, "TensorRT 8.6", "of that form") from error
    return model


def _state_axes_as_attributes(body: onnx.GraphProto) -> None:
    """Given its axes as an input, TensorRT 8.6 would silently reduce all of them. Only ReduceSum takes them so."""
    constants = {tensor.name: tensor for tensor in body.initializer}
    for node in body.node:
        if node.op_type.startswith("Reduce") and node.op_type != "ReduceSum":
            kept = [attribute for attribute in node.attribute if attribute.name == "keepdims"]
            if len(node.input) == 2 and node.input[1] in constants:
                kept.append(helper.make_attribute("axes", numpy_helper.to_array(constants[node.input.pop()]).tolist()))
            del node.attribute[:]
            node.attribute.extend(kept)
    read = {name for node in body.node for name in node.input}
    for index in reversed(range(len(body.initializer))):
        if body.initializer[index].name not in read:
            del body.initializer[index]
