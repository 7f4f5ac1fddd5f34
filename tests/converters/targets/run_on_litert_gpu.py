"""Runs .tflite files on LiteRT's GPU accelerator, with the calls that the app's LiteRtGpuEngine makes.

Beside each file lies its input, as .npy. Its outputs go there as .npz, and what LiteRT logged as .log.
"""

import os
import sys
from pathlib import Path

import numpy as np
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.hardware_accelerator import HardwareAccelerator
from ai_edge_litert.options import Options

SIGNATURE = "serving_default"

for file in map(Path, sys.argv[1:]):
    with file.with_suffix(".log").open("w") as log:
        os.dup2(log.fileno(), sys.stderr.fileno())
    pixels = np.load(file.with_suffix(".npy"))[None]
    options = Options(HardwareAccelerator.GPU | HardwareAccelerator.CPU)
    options.gpu_options.enforce_f32 = bool(os.environ["FP32"])
    model = CompiledModel.from_file(str(file), options=options)
    signature = model.get_signature_list()[SIGNATURE]
    (name,) = signature["inputs"]
    if tuple(model.get_input_tensor_details(SIGNATURE)[name]["shape"]) != pixels.shape:
        model.resize_input_tensor_by_name(SIGNATURE, name, list(pixels.shape))
    inputs = {name: model.create_input_buffer_by_name(SIGNATURE, name)}
    outputs = {name: model.create_output_buffer_by_name(SIGNATURE, name) for name in signature["outputs"]}
    inputs[name].write(pixels.view(np.int8))
    model.run_by_name(SIGNATURE, inputs, outputs)
    results = {}
    for name, buffer in outputs.items():
        shape = buffer.get_tensor_details()["shape"]
        tensor = buffer.read(int(np.prod(shape)), np.float32).reshape(shape)
        results[name] = tensor.transpose(0, 3, 1, 2) if tensor.ndim == 4 else tensor
    np.savez(file.with_suffix(".npz"), **results)
