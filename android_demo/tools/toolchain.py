"""Android's packaging tools: the SDK's where the user has one, and otherwise the system's."""

import os
import re
from pathlib import Path

from android_demo.tools.common import run
from edge_sdk.benchmarking.android.app import CACHE


def tool(name: str) -> Path | str:
    """aapt2, zipalign, apksigner or dexdump."""
    if not (sdk := os.environ.get("ANDROID_HOME")):
        return name
    folders = {tuple(map(int, re.findall(r"\d+", path.name))): path for path in Path(sdk).glob("build-tools/*.*.*")}
    return folders[max(folders)] / name if folders else name


def signing_options() -> list[object]:
    """A key of this user's own. Android updates an app only if it is signed with the same key as before."""
    keystore = CACHE / "debug.keystore"
    if not keystore.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        key = ["-alias", "edge-demo", "-keyalg", "RSA", "-keysize", 3072, "-validity", 10_000, "-dname", "CN=Edge SDK"]
        run("keytool", "-genkeypair", "-keystore", keystore, "-storepass", "android", *key, umask=0o077)
    return ["--ks", keystore, "--ks-pass", "pass:android"]
