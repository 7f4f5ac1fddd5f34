import argparse
import shutil
import sys

from android_demo.tools.apk import build_apk
from android_demo.tools.ncnn_runner import build_runner
from edge_sdk.benchmarking.android.app import LAST_BUILT_APK
from edge_sdk.commands.common import run_command


def _build(arguments: argparse.Namespace) -> None:
    if arguments.product == "ncnn-runner":
        print(build_runner())
        return
    apk = build_apk(qnn=arguments.qnn)
    shutil.copyfile(apk, LAST_BUILT_APK)
    print(apk)


parser = argparse.ArgumentParser(prog="android_demo.tools", description="Build the Android app, or its ncnn runner.")
parser.add_argument("product", choices=("apk", "ncnn-runner"))
parser.add_argument("--qnn", action="store_true", help="use the ONNX Runtime build that reaches Snapdragon NPUs")
sys.exit(run_command(parser, _build, None))
