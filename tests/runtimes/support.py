import os
import subprocess
import sys

import numpy as np


def same(first, second):
    return np.array_equal(first.xyxy, second.xyxy) and np.array_equal(first.confidence, second.confidence)


def run_python(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env={**os.environ, **environment})
