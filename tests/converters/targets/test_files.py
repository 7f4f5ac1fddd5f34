"""The model files follow each engine's rules, and open in its own loader."""

import shutil
from collections import Counter

import ncnn
import numpy as np
import onnx
import onnxruntime as ort
import pytest
from ai_edge_litert.interpreter import Interpreter
from onnx import numpy_helper

import edge_sdk
from edge_sdk.bundle.reading import open_bundle
from edge_sdk.demo.scenes import make_scene
from tests.tflite_plan import undelegated_ops

PIXELS = make_scene(5, (160, 256)).image


def expected(bundle, pixels=PIXELS):
    return edge_sdk.load(bundle).engine.run(pixels)["classes8"]


def test_ncnn_opens_the_files(demo_bundle):
    bundle = demo_bundle("ncnn", "int8")
    net = ncnn.Net()
    assert net.load_param(str(bundle / "model.param")) == net.load_model(str(bundle / "model.bin")) == 0
    with net.create_extractor() as extractor:
        extractor.input("pixels", ncnn.Mat.from_pixels(PIXELS, ncnn.Mat.PixelType.PIXEL_BGR, 256, 160))
        assert np.allclose(np.array(extractor.extract("classes8")[1]), expected(bundle)[0], atol=1e-3)


def test_litert_opens_the_file_by_its_signature(demo_bundle):
    bundle = demo_bundle("tflite", "int8")
    found = Interpreter(str(bundle / "model.tflite")).get_signature_runner()(pixels=PIXELS[None])["classes8"]
    assert np.allclose(found.transpose(0, 3, 1, 2), expected(bundle), atol=1e-3)


def test_onnx_runtime_opens_the_file(demo_bundle):
    bundle = demo_bundle("onnx", "int8")
    (found,) = ort.InferenceSession(bundle / "model.onnx").run(["classes8"], {"pixels": PIXELS[None]})
    assert np.array_equal(found.transpose(0, 3, 1, 2), expected(bundle))


def test_the_ort_file_is_the_onnx_one_without_x86s_own_float_kernels(demo_bundle):
    bundle = demo_bundle("onnx", "int8")
    mobile = ort.InferenceSession(bundle / "model.ort")
    whole = ort.InferenceSession(bundle / "model.onnx", disabled_optimizers=["NchwcTransformer"])
    for seed in range(4):
        inputs = {"pixels": make_scene(seed, (160, 256)).image[None]}
        assert all(map(np.array_equal, mobile.run(None, inputs), whole.run(None, inputs)))


@pytest.mark.parametrize("target", ["ncnn", "onnx", "tflite"])
def test_each_precision_is_really_stored(target, demo_bundle):
    full, half, integer = (open_bundle(demo_bundle(target, precision)) for precision in ("fp32", "fp16", "int8"))
    assert half.size_bytes < 0.6 * full.size_bytes and integer.size_bytes < 0.75 * half.size_bytes
    assert half.manifest.int8_share == 0 and integer.manifest.int8_share > 0.7
    assert next(layer for layer in integer.manifest.layers if layer.op == "Conv").precision == "fp16"


def test_onnx_runtime_runs_exactly_the_planned_convolutions_as_integer_kernels(demo_bundle, tmp_path):
    bundle = demo_bundle("onnx", "int8")
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "fused.onnx")
    ort.InferenceSession(bundle / "model.onnx", options)
    ops = Counter(node.op_type for node in onnx.load(tmp_path / "fused.onnx").graph.node)
    planned = Counter(layer.op for layer in open_bundle(bundle).manifest.layers if layer.precision == "int8")
    assert (ops["QLinearConv"], ops["QLinearSigmoid"]) == (planned["Conv"], planned["Silu"])
    listed = (bundle / "required_operators.config").read_text().replace(";", ",").replace("\n", ",").split(",")
    assert set(ops) <= set(listed)


def test_onnx_results_do_not_depend_on_saturating_kernels(demo_bundle):
    """This option makes x86 use its exact kernels, as processors with VNNI and ARM's do."""
    bundle = demo_bundle("onnx", "int8")
    options = ort.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    (exact,) = ort.InferenceSession(bundle / "model.onnx", options).run(["classes8"], {"pixels": PIXELS[None]})
    assert np.array_equal(exact.transpose(0, 3, 1, 2), expected(bundle))


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_tflite_is_nhwc_and_one_xnnpack_partition(precision, demo_bundle):
    bundle = demo_bundle("tflite", precision)
    assert undelegated_ops(bundle) == ["DELEGATE"]
    interpreter = Interpreter(str(bundle / "model.tflite"))
    (pixels,) = interpreter.get_input_details()
    assert (pixels["dtype"], pixels["shape_signature"].tolist()) == (np.uint8, [1, -1, -1, 3])
    assert "TRANSPOSE" not in {op["op_name"] for op in interpreter._get_ops_details()}
    assert not open_bundle(bundle).manifest.notes  # nothing that the GPU delegate rejects


def read_onnx(bundle):
    model = onnx.load(bundle / "model.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert all(
        dim.dim_value > 0
        for value in (*model.graph.input, *model.graph.output)
        for dim in value.type.tensor_type.shape.dim
    )
    assert {node.domain for node in model.graph.node} == {""}
    return model.graph, {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def test_tensorrt_files_follow_its_rules(demo_bundle):
    graph, constants = read_onnx(demo_bundle("tensorrt", "int8"))
    assert [node.op_type for node in graph.node if "pixels" in node.input] == ["Cast"]
    pairs = [node for node in graph.node if node.op_type in ("QuantizeLinear", "DequantizeLinear")]
    assert len(pairs) > 100
    for node in pairs:
        scale, zero_point = (constants[name] for name in node.input[1:])
        assert zero_point.dtype == np.int8 and not zero_point.any() and (scale > 0).all()
        assert scale.size == 1 or node.input[0] in constants
    assert all(constants[node.input[2]].dtype == np.float32 for node in graph.node if node.op_type == "Conv")


def test_qnn_files_follow_its_rules(demo_bundle):
    graph, constants = read_onnx(demo_bundle("qnn", "int8"))
    makers = {node.output[0]: node for node in graph.node}
    assert not {"Loop", "If", "Shape", "Gather"} & {node.op_type for node in graph.node}
    for node in graph.node:
        if node.op_type == "QuantizeLinear":
            assert constants[node.input[2]].dtype == np.uint8 and constants[node.input[1]].size == 1
    integer = [
        node for node in graph.node if node.op_type == "Conv" and makers[node.input[1]].op_type == "DequantizeLinear"
    ]
    assert len(integer) > 50
    for conv in integer:
        source, weight, bias = (makers[name] for name in conv.input)
        assert [node.op_type for node in graph.node if conv.output[0] in node.input] == ["QuantizeLinear"]
        assert (constants[weight.input[0]].dtype, constants[bias.input[0]].dtype) == (np.int8, np.int32)
        assert not constants[weight.input[2]].any()
        assert np.allclose(
            constants[bias.input[1]], constants[source.input[1]] * constants[weight.input[1]], rtol=1e-6, atol=0
        )


def test_a_bundle_works_wherever_it_is_moved(demo_bundle, tmp_path):
    moved = shutil.copytree(demo_bundle("ncnn"), tmp_path / "модель 1")
    assert np.array_equal(expected(moved), expected(demo_bundle("ncnn")))
