"""What the build steps share: folders, settings and running a tool."""

import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from edge_sdk.core.errors import EdgeError

PROJECT = Path(__file__).resolve().parents[1]
BUILD = PROJECT / "build"
SETTINGS = dict(re.findall(r"^(\w+)=(.*)$", (PROJECT / "gradle.properties").read_text(), re.MULTILINE))


def run(*command: object, **options: Any) -> None:
    """Run a tool. What it prints is shown only if it fails."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    except FileNotFoundError as error:
        raise EdgeError(words[0], "the build needs this program", "Install what docs/android.md lists.") from error
    if done.returncode:
        sys.stderr.write(done.stdout)
        raise EdgeError(Path(words[0]).name, f"it ended with status {done.returncode}", "Its output is above.")
