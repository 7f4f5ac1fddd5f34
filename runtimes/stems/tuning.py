"""Finding an OpenCL kernel's fastest work-group size, and caching it with the compiled program."""

import hashlib
import timeit
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from edge_sdk.core.errors import require
from edge_sdk.core.paths import cache_folder

cl = require("pyopencl", "opencl")

Group = tuple[int, int]
Launch = Callable[[Any, Group], None]

GROUPS = ((8, 4), (16, 4), (16, 8), (32, 8), (16, 16))
RUNS = 5


class _Entry(msgspec.Struct):
    group: Group
    binary: bytes


def tuned_kernel(
    context: Any, source: str, name: str, options: dict[Group, list[str]], launch: Launch
) -> tuple[Any, Group]:
    """The kernel as built with the options of the group size at which `launch` is fastest, and that size."""
    device = context.devices[0]
    identity = (device.platform.version, device.name, device.driver_version, source, name, options)
    file = cache_folder("opencl") / hashlib.sha256(repr(identity).encode()).hexdigest()
    if entry := _read(file):
        with suppress(cl.Error):  # a driver may change without changing its version
            program = cl.Program(context, [device], [entry.binary]).build(options[entry.group])
            return cl.Kernel(program, name), entry.group

    trials, refusals = [], []
    for group, flags in options.items():
        try:
            program = cl.Program(context, source).build(flags, cache_dir=False)
            kernel = cl.Kernel(program, name)
            # The first run may still compile, so take the best of several.
            seconds = min(timeit.repeat(partial(launch, kernel, group), number=1, repeat=RUNS))
            trials.append((seconds, group, program, kernel))
        except cl.Error as error:  # too many work-items, or too much local memory, for this device
            refusals.append(error)
    if not trials:
        raise refusals[0]
    _, group, program, kernel = min(trials)
    _write(file, _Entry(group, program.binaries[0]))
    return kernel, group


def _read(file: Path) -> _Entry | None:
    """A driver may crash on a damaged binary, so an entry starts with its own hash."""
    with suppress(OSError):
        content = file.read_bytes()
        if content[:32] == hashlib.sha256(content[32:]).digest():
            return msgspec.msgpack.decode(content[32:], type=_Entry)
    return None


def _write(file: Path, entry: _Entry) -> None:
    content = msgspec.msgpack.encode(entry)
    with suppress(OSError):  # on a read-only system the only loss is tuning again
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(hashlib.sha256(content).digest() + content)
