"""The stem on an OpenCL device, which reads the frame as an image object."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from edge_sdk.core.errors import EdgeError, first_line, require
from edge_sdk.core.letterbox import Input
from edge_sdk.runtimes.stems.frames import Frame
from edge_sdk.runtimes.stems.gpu import GpuStem, Launch, widen
from edge_sdk.runtimes.stems.stages import Stage, build_options
from edge_sdk.runtimes.stems.tuning import GROUPS, Group, tuned_kernel

cl = require("pyopencl", "opencl")

SOURCE = Path(__file__).with_name("focus.cl")


def find_device() -> Any:
    """The first GPU that has image objects, or else any device that has them."""
    devices = []
    with suppress(cl.Error):  # no driver at all is an error, not an empty list
        for platform in cl.get_platforms():
            devices += [device for device in platform.get_devices() if device.image_support]
    if not devices:
        raise EdgeError(
            "stem 'opencl'",
            "there is no OpenCL device with image support",
            "Install your GPU's OpenCL driver, or run without the stem option. On a Jetson, choose cuda.",
        )
    return max(devices, key=is_gpu)


def is_gpu(device: Any) -> bool:
    return device.type & (cl.device_type.GPU | cl.device_type.CPU) == cl.device_type.GPU  # simulators claim both


class OpenClStem(GpuStem):
    """Uses the fastest work-group size of `groups`."""

    driver_errors = (cl.Error,)

    def __init__(self, spec: Input, stage: Stage, groups: tuple[Group, ...] = GROUPS) -> None:
        super().__init__(spec, stage)
        self.device = find_device()
        self.provider = f"OpenCL {'GPU' if is_gpu(self.device) else 'CPU'} ({self.device.name.strip()})"
        self.max_side = min(self.device.image2d_max_width, self.device.image2d_max_height)
        self._has_fp16 = "cl_khr_fp16" in self.device.extensions.split()
        # Hardware samplers blend with 8-bit weights, and NV12's conversion magnifies that. Halves round by up to 1/16.
        self.pixel_error = 3.5 * is_gpu(self.device) + self._has_fp16 / 16
        self._shapes: list[tuple[int, ...]] = []
        try:
            self._build(groups)
        except cl.Error as error:
            cause = f"the stem's kernel cannot be built ({first_line(error)})"
            raise EdgeError(self.provider, cause, "Update the driver, or run without the stem option.") from error

    def _build(self, groups: tuple[Group, ...]) -> None:
        self._context = cl.Context([self.device])
        self._queue = cl.CommandQueue(self._context)
        # OpenCL 1.2 promises only four-channel images. They can hold luma and chroma too, at four times the copying.
        formats = cl.get_supported_image_formats(self._context, cl.mem_flags.READ_ONLY, cl.mem_object_type.IMAGE2D)
        self._has_gray_images = cl.ImageFormat(cl.channel_order.R, cl.channel_type.UNORM_INT8) in formats
        parameters = self.stage.parameters()
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR | cl.mem_flags.HOST_NO_ACCESS
        self._parameters = cl.Buffer(self._context, flags, hostbuf=parameters)
        common = ["-cl-std=CL1.2", "-w"]  # pyopencl would show users any compiler remark
        if self._has_fp16:
            common.append("-DHAS_FP16")
        if parameters.nbytes > self.device.max_constant_buffer_size // 2:  # the compiler's own constants need room too
            common.append("-DPARAMETER_SPACE=__global")
        trial = self.plan(Frame(np.zeros((720, 1280, 3), np.uint8)))
        self.upload(trial)
        self._kernel, self.group = tuned_kernel(
            self._context,
            SOURCE.read_text(encoding="utf-8"),
            self.stage.kernel,
            {group: [*common, *build_options(self.spec, self.stage, group)] for group in groups},
            lambda kernel, group: self._launch(kernel, group, trial),
        )

    def upload(self, launch: Launch) -> None:
        shapes = [plane.shape for plane in launch.planes]
        if shapes != self._shapes:
            flags = cl.mem_flags.WRITE_ONLY | cl.mem_flags.HOST_READ_ONLY | cl.mem_flags.ALLOC_HOST_PTR
            output = cl.Buffer(self._context, flags, 2 * math.prod(launch.shape))
            self._images, self._output, self._shapes = list(map(self._new_image, launch.planes)), output, shapes
        for image, plane in zip(self._images, launch.planes, strict=True):
            self._fill(image, plane)
        self._queue.finish()

    def compute(self, launch: Launch) -> None:
        self._launch(self._kernel, self.group, launch)

    def download(self, launch: Launch) -> np.ndarray:
        mapped, _ = cl.enqueue_map_buffer(self._queue, self._output, cl.map_flags.READ, 0, launch.shape, np.float16)
        with mapped.base:
            return widen(mapped)

    def _launch(self, kernel: Any, group: Group, launch: Launch) -> None:
        across, down = launch.groups(group)
        memory = (self._images[0], self._images[-1], self._parameters, self._output)
        kernel(self._queue, (across * group[0], down * group[1]), group, *memory, *launch.scalars).wait()

    def _depth(self, plane: np.ndarray) -> int:
        return 1 if plane.ndim == 2 and self._has_gray_images else 4

    def _new_image(self, plane: np.ndarray) -> Any:
        order = cl.channel_order.RGBA if self._depth(plane) == 4 else cl.channel_order.R
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.HOST_WRITE_ONLY | cl.mem_flags.ALLOC_HOST_PTR
        layout = cl.ImageFormat(order, cl.channel_type.UNORM_INT8)
        return cl.create_image(self._context, flags, layout, shape=(plane.shape[1], plane.shape[0]))

    def _fill(self, image: Any, plane: np.ndarray) -> None:
        """Write straight into the image. There is no three-byte format, so BGR gains a fourth byte on the way."""
        height, width = plane.shape[:2]
        first_byte, _, pitch, _ = cl.enqueue_map_image(
            self._queue, image, cl.map_flags.WRITE_INVALIDATE_REGION, (0, 0), (width, height), (1,), np.uint8
        )
        with first_byte.base:
            depth = self._depth(plane)
            texels = np.lib.stride_tricks.as_strided(first_byte, (height, width, depth), (pitch, depth, 1))
            if plane.shape[2:] == (3,):
                cv2.cvtColor(plane, cv2.COLOR_BGR2BGRA, dst=texels)
            else:
                texels[...] = np.atleast_3d(plane)
