"""ncnn on Mesa's software Vulkan driver."""

import re

import pytest

import edge_sdk
from tests.graphs import overflowing_model
from tests.runtimes.support import run_python


def test_vulkan_is_right_on_a_model_that_overflows_fp16(vulkan, tmp_path):
    code = (
        "import sys, numpy, edge_sdk; image = numpy.random.RandomState(0).randint(0, 256, (32, 32, 3), 'u1')\n"
        "cpu, gpu = (edge_sdk.load(sys.argv[1], device=device)(image)[0] for device in ('cpu', 'vulkan'))\n"
        "print(abs(cpu - gpu).max() / abs(cpu).max())"
    )
    bundle = edge_sdk.convert(overflowing_model(), output=tmp_path, imgsz=32)
    assert float(run_python(code, bundle).stdout) < 0.01


def test_fp16_is_off_for_an_fp32_bundle_and_only_for_that(demo_bundle, vulkan):
    code = (
        "import sys, edge_sdk; from edge_sdk.demo.scenes import make_scene\n"
        "from edge_sdk.core.tensors import worst_error\n"
        "for bundle in sys.argv[1:]:\n"
        "    cpu, gpu = (edge_sdk.load(bundle, device=device).engine for device in ('cpu', 'vulkan'))\n"
        "    print(worst_error(*(engine.run(make_scene(3, (64, 64)).image) for engine in (cpu, gpu))))"
    )
    full, half = map(float, run_python(code, demo_bundle("ncnn", "fp32"), demo_bundle("ncnn")).stdout.split())
    assert full < 2e-5 < half


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_vulkan_runs_ncnn_bundles(precision, demo_bundle, vulkan):
    code = (
        "import sys, edge_sdk; from edge_sdk.demo.scenes import make_scene\n"
        "from edge_sdk.core.results import agreement\n"
        "cpu, gpu = (edge_sdk.load(sys.argv[1], device=device) for device in ('cpu', 'vulkan'))\n"
        "image = make_scene(3).image\n"
        "print(gpu.engine.provider, len(cpu(image)) > 0 and agreement(cpu(image), gpu(image), 0.9).all())"
    )
    result = run_python(code, demo_bundle("ncnn", precision))
    assert result.returncode == 0, result.stderr
    assert re.fullmatch(r"ncnn Vulkan \(llvmpipe.*\) True\n", result.stdout)


def test_layers_that_stay_on_the_cpu_are_counted(vulkan, tmp_path):
    assert open_on_vulkan(tmp_path, "ReLU", "CumulativeSum").stdout.endswith(") + 1 on ncnn CPU\n")


def test_a_network_that_would_run_wholly_on_the_cpu_is_refused(vulkan, tmp_path):
    assert "would run this bundle on the CPU" in open_on_vulkan(tmp_path, "CumulativeSum").stderr


def open_on_vulkan(folder, *kinds):
    layers = [f"{kind} layer{number} 1 1 blob{number} blob{number + 1}" for number, kind in enumerate(kinds)]
    count = len(layers) + 1
    (folder / "model.param").write_text("\n".join(["7767517", f"{count} {count}", "Input in 0 1 blob0", *layers, ""]))
    (folder / "model.bin").touch()
    code = """
import pathlib, sys
from edge_sdk.bundle.manifest import Network
from edge_sdk.runtimes import Model, open_engine
network = Network(("model.param", "model.bin"), "blob0", (), "nchw")
print(open_engine("ncnn", Model.read(pathlib.Path(sys.argv[1]), network), device="vulkan").provider)
"""
    return run_python(code, folder)


def test_vulkan_without_a_driver_is_refused(demo_bundle):
    code = "import sys; from edge_sdk.commands.run import main; sys.exit(main())"
    result = run_python(code, demo_bundle("ncnn"), "picture.jpg", "--device", "vulkan", VK_ICD_FILENAMES="/no/driver")
    assert result.returncode == 1 and "no Vulkan device" in result.stderr
