"""Power from NVIDIA's `tegrastats`, for when sysfs gives none."""

import re
import select
import subprocess
from collections.abc import Generator

from edge_sdk.jetson.rails import UNCONNECTED, Power, add_up

INTERVAL_MS = 100
_SILENCE_S = 3
# NAME now/average, in mW: JetPack 4 prints no unit, and JetPack 7.2 a third value. Memory fields end in MB or kB.
_RAIL = re.compile(r"(?<!\S)(\w+) (\d{1,9})(?:mW)?(?:/\d+(?:mW)?){1,2}(?!\S)", re.ASCII)


def parse(line: str) -> Power:
    return add_up({name: int(now) / 1000 for name, now in _RAIL.findall(line) if name != UNCONNECTED})


def follow(program: str) -> Generator[Power, None, None]:
    """A reading for each line as it arrives, until the program ends or falls silent."""
    command = [program, "--interval", str(INTERVAL_MS)]
    # Unbuffered, so that no line can wait in a buffer where `select` does not see it.
    with subprocess.Popen(command, 0, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            pipe = process.stdout
            while pipe and select.select([pipe], [], [], _SILENCE_S)[0] and (line := pipe.readline()):
                if b"RAM" in line:  # it prints warnings too
                    yield parse(line.decode(errors="replace"))
        finally:
            process.kill()  # `tegrastats --stop` would end other people's too
