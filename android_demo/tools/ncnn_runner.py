"""Cross-compiles the ncnn runner for 64-bit ARM. ncnn itself is built once for each version and set of options."""

import hashlib
import os
import re
import shutil
import sys
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from android_demo.tools.common import BUILD, PROJECT, run
from edge_sdk.benchmarking.android.app import CACHE
from edge_sdk.bundle.reading import file_digest
from edge_sdk.core.errors import EdgeError, require
from edge_sdk.core.progress import say

VERSION = "1.0.20261020"
SOURCE_SHA256 = "ad8cdd63e9755cfa8e23b9b6d9ce46156077d80298a89e7c3ba325ffccfca200"
COMPILER = PROJECT / "ncnn_runner" / "zig-cc"

# What the converter writes, and what those layers create inside (Bias, Cast, Packing).
LAYERS = """
    BatchNorm Bias BinaryOp Cast Clip Concat Convolution ConvolutionDepthWise Crop Deconvolution DeconvolutionDepthWise
    Dequantize Dropout ELU Eltwise Erf Flatten GELU Gemm GroupNorm HardSigmoid HardSwish InnerProduct Input Interp
    LayerNorm MatMul MemoryData Mish PReLU Packing Padding Permute PixelShuffle Pooling Quantize ReLU Reduction Reorg
    Requantize Reshape Scale ShuffleChannel Sigmoid Slice Softmax Softplus Split Swish TanH UnaryOp
"""
# ncnn's own small C++ and OpenMP runtimes spare us from compiling LLVM's.
ENABLED = "INT8 ARM82 ARM82DOT SIMPLEOMP SIMPLESTL"
DISABLED = """
    ARM82FP16FML ARM84BF16 ARM84I8MM ARM86SVE BF16 BUILD_BENCHMARK C_API PIXEL_AFFINE PIXEL_DRAWING PIXEL_ROTATE
    WEIGHT_QUANT
"""


def build_runner(output: Path = BUILD) -> Path:
    """A static program, named and placed as Gradle expects a native library."""
    environment = {**os.environ, "ZIG": str(files(require("ziglang", "android")) / "zig")}
    prefix = _build_library(environment)
    runner = output / "jniLibs" / "arm64-v8a" / "libncnn_runner.so"
    runner.parent.mkdir(parents=True, exist_ok=True)
    compiling = ["-O2", "-Wall", "-Werror", "-fno-exceptions", "-fno-rtti", "-isystem", prefix / "include"]
    linking = ["-static", "-s", "-Wl,--gc-sections", "-Wl,-z,max-page-size=16384", prefix / "lib" / "libncnn.a"]
    run(COMPILER, *compiling, COMPILER.with_name("runner.cpp"), *linking, "-o", runner, env=environment)
    return runner


def _build_library(environment: dict[str, str]) -> Path:
    """The folder that holds include/ncnn and lib/libncnn.a."""
    recipe = [version("ziglang"), *LAYERS.split(), "+", *ENABLED.split(), "-", *DISABLED.split()]
    prefix = CACHE / f"ncnn-{VERSION}-{hashlib.sha256(' '.join(recipe).encode()).hexdigest()[:12]}"
    if not prefix.exists():
        # An interrupted build carries on from here.
        work = prefix.with_name(f"{prefix.name}-unfinished")
        say("Compiling ncnn for the phone. This takes a few minutes, once.")
        _compile(_fetch_source(work), work, environment)
        (work / "install").rename(prefix)
        shutil.rmtree(work)
    return prefix


def _fetch_source(work: Path) -> Path:
    # The package stamps itself with today's date as its version, which only the legacy resolver lets pass.
    options = ["--no-binary=ncnn", "--no-build-isolation", "--use-deprecated=legacy-resolver"]
    run(sys.executable, "-m", "pip", "download", "--no-deps", *options, "--dest", work, f"ncnn=={VERSION}")
    archive = work / f"ncnn-{VERSION}.tar.gz"
    if file_digest(archive) != SOURCE_SHA256:
        raise EdgeError(archive, "this is not the file that the build expects", "Delete it and build again.")
    shutil.unpack_archive(archive, work)
    return work / f"ncnn-{VERSION}"


def _compile(source: Path, work: Path, environment: dict[str, str]) -> None:
    known_layers = re.findall(r"^ncnn_add_layer\((\w+)", (source / "src" / "CMakeLists.txt").read_text(), re.MULTILINE)
    settings = {
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_SYSTEM_PROCESSOR": "aarch64",
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_C_COMPILER": COMPILER,
        "CMAKE_CXX_COMPILER": COMPILER,
        "CMAKE_CXX_ARCHIVE_CREATE": '"$$ZIG" ar rcs <TARGET> <OBJECTS>',
        "CMAKE_CXX_ARCHIVE_FINISH": "true",
        "CMAKE_TRY_COMPILE_TARGET_TYPE": "STATIC_LIBRARY",
        "CMAKE_INSTALL_PREFIX": work / "install",
        "CMAKE_INSTALL_LIBDIR": "lib",
        **{f"NCNN_{name}": "ON" for name in ENABLED.split()},
        **{f"NCNN_{name}": "OFF" for name in DISABLED.split()},
        **{f"WITH_LAYER_{name.lower()}": "ON" if name in LAYERS.split() else "OFF" for name in known_layers},
    }
    build = work / "build"
    run("cmake", "-GNinja", "-S", source, "-B", build, *(f"-D{k}={v}" for k, v in settings.items()), env=environment)
    run("cmake", "--build", build, "--target", "install", "--parallel", os.cpu_count(), env=environment)
