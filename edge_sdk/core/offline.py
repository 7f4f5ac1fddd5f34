"""Keeping the packages that we import off the network."""

import os
import sys
from collections.abc import Callable
from types import ModuleType

from edge_sdk.core.errors import require


def switch_off_onnxruntime_telemetry() -> None:
    """ONNX Runtime reads the variable once, when it is imported, and child processes inherit it."""
    if "ORT_DISABLE_TELEMETRY" in os.environ:
        return
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    # The program's own import has started the uploader, which nothing stops. At least it learns nothing of our work.
    if imported := sys.modules.get("onnxruntime"):
        imported.disable_telemetry_events()


def require_ultralytics(module: str = "ultralytics") -> ModuleType:
    """Import a part of Ultralytics without the host lookups by which it learns whether it is online."""
    if "YOLO_OFFLINE" in os.environ:
        return require(module, "all")
    first = "ultralytics" not in sys.modules
    os.environ["YOLO_OFFLINE"] = "1"
    try:
        imported = require(module, "all")
    finally:
        del os.environ["YOLO_OFFLINE"]
    if first:  # its modules have noted "offline", which would stop it from fetching what the program asks of it later
        for name, part in list(sys.modules.items()):
            if name.startswith("ultralytics.") and "ONLINE" in vars(part):
                vars(part)["ONLINE"] = _AskedWhenNeeded(sys.modules["ultralytics.utils"].is_online)
    return imported


class _AskedWhenNeeded:
    def __init__(self, ask: Callable[[], bool]) -> None:
        self._ask = ask

    def __bool__(self) -> bool:
        return self._ask()
