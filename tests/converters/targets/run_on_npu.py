"""Runs ONNX files in turn, as the app does, on Qualcomm's emulator: SOC INPUTS.npz OUTPUTS.npz FILE..."""

import sys

import numpy as np
import onnxruntime as ort
import onnxruntime_qnn as qnn

soc, inputs, outputs, *files = sys.argv[1:]
ort.register_execution_provider_library("QNNExecutionProvider", qnn.get_library_path())
npu = [device for device in ort.get_ep_devices() if device.ep_name == "QNNExecutionProvider"]
tensors = dict(np.load(inputs))
for file in files:
    options = ort.SessionOptions()
    if not file.endswith("-cpu.onnx"):
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        settings = {"backend_path": qnn.get_qnn_htp_path(), "soc_model": soc, "offload_graph_io_quantization": "0"}
        options.add_provider_for_devices(npu, settings)
    session = ort.InferenceSession(file, options, enable_fallback=False)
    values = session.run(None, {value.name: tensors[value.name] for value in session.get_inputs()})
    tensors.update(zip((value.name for value in session.get_outputs()), values, strict=True))
np.savez(outputs, **tensors)
