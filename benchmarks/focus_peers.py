"""The other ways to run a Focus stem that focus_kernels.py times. Each takes BGR frames and gives CHW features."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from edge_sdk.core.errors import EdgeError
from edge_sdk.core.letterbox import Input, letterbox
from edge_sdk.runtimes import usable_cores
from edge_sdk.runtimes.stems import Convolution, GpuStem
from edge_sdk.runtimes.stems.gpu import Launch, widen

SLICE_STARTS = ((0, 0), (1, 0), (0, 1), (1, 1))


def unfolded(stage: Convolution) -> Convolution:
    """The 3x3 convolution of 12 slice channels that equals this 6x6 one."""
    weight = np.concatenate([stage.weight[..., row::2, column::2] for row, column in SLICE_STARTS], axis=1)
    return replace(stage, weight=weight, stride=1, padding=1)


class DirectOpenCl(GpuStem):
    """Seven launches on buffers, with work-group sizes left to the driver."""

    def __init__(self, spec: Input, stage: Convolution, launch: Launch) -> None:
        from edge_sdk.runtimes.stems.opencl import cl, find_device

        super().__init__(spec, stage)
        self._cl = cl
        context = cl.Context([find_device()])
        self._queue = cl.CommandQueue(context)
        source = Path(__file__).with_name("focus_direct.cl").read_text(encoding="utf-8")
        program = cl.Program(context, source).build(["-cl-std=CL1.2", "-w", f"-DPAD_VALUE={spec.pad_value}"])
        self._kernels = {kernel.function_name: kernel for kernel in program.all_kernels()}
        flags = cl.mem_flags
        canvas_bytes = 4 * 3 * math.prod(launch.geometry.canvas)
        self._frame = cl.Buffer(context, flags.READ_ONLY | flags.ALLOC_HOST_PTR, launch.planes[0].nbytes)
        self._canvas, self._joined = (cl.Buffer(context, flags.READ_WRITE, canvas_bytes) for _ in range(2))
        self._parts = [cl.Buffer(context, flags.READ_WRITE, canvas_bytes // 4) for _ in SLICE_STARTS]
        self._weights = cl.Buffer(context, flags.READ_ONLY | flags.COPY_HOST_PTR, hostbuf=unfolded(stage).parameters())
        self._output = cl.Buffer(context, flags.WRITE_ONLY | flags.ALLOC_HOST_PTR, 2 * math.prod(launch.shape))

    def upload(self, launch: Launch) -> None:
        self._cl.enqueue_copy(self._queue, self._frame, launch.planes[0])

    def compute(self, launch: Launch) -> None:
        kernels, queue, (columns, rows) = self._kernels, self._queue, launch.grid
        kernels["resize"](queue, launch.geometry.canvas[::-1], None, self._frame, self._canvas, *launch.scalars[2:8])
        for part, start in zip(self._parts, SLICE_STARTS, strict=True):
            kernels["slice"](queue, (columns, 3 * rows), None, self._canvas, part, *map(np.int32, start))
        kernels["concatenate"](queue, (3 * rows * columns,), None, *self._parts, self._joined)
        kernels["convolve"](queue, launch.grid, None, self._joined, self._weights, self._output).wait()

    def download(self, launch: Launch) -> np.ndarray:
        read = self._cl.map_flags.READ
        mapped, _ = self._cl.enqueue_map_buffer(self._queue, self._output, read, 0, launch.shape, np.float16)
        with mapped.base:
            return widen(mapped)


class CpuPath(GpuStem):
    """What a detector does without the stem option: OpenCV's letterbox, then the folded stem in ONNX Runtime."""

    def __init__(self, spec: Input, stage: Convolution) -> None:
        import onnx
        import onnxruntime

        super().__init__(spec, stage)
        model = onnx.parser.parse_model("""
            <ir_version: 8, opset_import: ["" : 17]>
            stem (uint8[1, H, W, 3] pixels) => (float[1, C, Y, X] features) {
                planes = Transpose <perm = [0, 3, 1, 2]> (pixels)
                floats = Cast <to = 1> (planes)
                sums = Conv <strides = [2, 2], pads = [2, 2, 2, 2]> (floats, weight, bias)
                gate = Sigmoid (sums)
                features = Mul (sums, gate)
            }""")
        for name in ("weight", "bias"):
            model.graph.initializer.append(onnx.numpy_helper.from_array(getattr(stage, name), name))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = usable_cores()
        # Spinning threads would slow whichever side is timed next.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def upload(self, launch: Launch) -> None:
        """The frame is already where it is needed."""

    def compute(self, launch: Launch) -> None:
        self._features = self._session.run(None, {"pixels": letterbox(launch.planes[0], self.spec)[0][None]})[0]

    def download(self, launch: Launch) -> np.ndarray:
        return self._features[0]


class PyTorchPath(GpuStem):
    """Eager PyTorch in FP16: resize, pad, four slices, concatenation, convolution and SiLU."""

    def __init__(self, spec: Input, stage: Convolution, device: str) -> None:
        import torch

        super().__init__(spec, stage)
        if not getattr(torch, device).is_available():
            raise EdgeError("PyTorch", "this build cannot use the GPU", "Install PyTorch built for your CUDA version.")
        torch.backends.cudnn.benchmark = True
        self._torch, self._device = torch, device
        self._wait = getattr(torch, device).synchronize
        self._weight, self._bias = (
            torch.from_numpy(array).to(device).half() for array in (unfolded(stage).weight, stage.bias)
        )

    def upload(self, launch: Launch) -> None:
        self._frame = self._torch.from_numpy(launch.planes[0]).to(self._device)
        self._wait()

    def compute(self, launch: Launch) -> None:
        functional, place = self._torch.nn.functional, launch.geometry
        below, right = (place.canvas[0] - place.scaled[0] - place.top, place.canvas[1] - place.scaled[1] - place.left)
        pixels = functional.interpolate(self._frame.permute(2, 0, 1)[None].half(), place.scaled, mode="bilinear")
        pixels = functional.pad(pixels, (place.left, right, place.top, below), value=self.spec.pad_value)
        slices = self._torch.cat([pixels[..., row::2, column::2] for row, column in SLICE_STARTS], 1)
        self._features = functional.silu(functional.conv2d(slices, self._weight, self._bias, padding=1), inplace=True)
        self._wait()

    def download(self, launch: Launch) -> np.ndarray:
        return widen(self._features[0].contiguous().cpu().numpy())
