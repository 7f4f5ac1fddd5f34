"""Detectors in forked processes. A hang ends in an alarm, which fails the test."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def run(*arguments):
    environment = {**os.environ, "OMP_WAIT_POLICY": "passive"}  # on a busy machine, spinning would pass for a hang
    command = [sys.executable, "-m", "tests.runtimes.forks", *arguments]
    subprocess.run(command, cwd=Path(__file__).parents[2], env=environment, check=True)


def test_children_and_grandchildren_run_load_and_drop_detectors(target, demo_bundle):
    run("family", demo_bundle(target))


def test_a_staged_bundle_survives_a_fork(shared_bundle):
    run("family", shared_bundle("yolov8n.pt", "ncnn"))


def test_a_fork_may_come_while_other_threads_run_and_load(target, demo_bundle):
    """EDGE_SOAK_FORKS=200 makes it a soak."""
    run("while_others_work", demo_bundle(target))


def test_a_worker_may_be_the_first_to_import_us_after_pytorch_has_run(demo_bundle):
    run("imported_after_the_fork", demo_bundle("ncnn"))


def test_a_child_is_refused_its_parent_s_vulkan(demo_bundle, vulkan):
    run("gpu", demo_bundle("ncnn"), "device", "vulkan")


def test_a_child_is_refused_its_parent_s_gpu_stem(demo_bundle, opencl):
    run("gpu", demo_bundle("ncnn"), "stem", "opencl")
