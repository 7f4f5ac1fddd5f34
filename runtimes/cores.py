"""How many cores this process is allowed."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath


def usable_cores(root: Path = Path("/")) -> int:
    """`taskset`, cpusets and CPU quotas make them fewer than the machine's. Part of a core is not worth a thread."""
    return max(1, int(min([len(allowed_cpus()), *_quotas(root)])))


def allowed_cpus() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


def _quotas(root: Path) -> Iterator[float]:
    """In cores. Where there is no limit, version 2 of cgroups has "max", version 1 has -1, or the file is missing."""
    for group in _control_groups(root):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):
                quota, period = map(int, " ".join((group / name).read_text() for name in names).split())
                if quota > 0:
                    yield quota / period


def _control_groups(root: Path) -> Iterator[Path]:
    """The folders of this process's groups, and of the groups that hold them."""
    try:
        memberships, mounts = (
            os.fsdecode((root / "proc/self" / name).read_bytes()) for name in ("cgroup", "mountinfo")
        )
    except OSError:
        return
    paths = {}
    for line in memberships.splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            paths["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in mounts.split("\n"):
        where, _, what = (part.split(" ") for part in line.partition(" - "))
        # A container's mount starts at its own group, not at the top.
        if (own := paths.get(what[0])) and own.is_relative_to(where[3]):
            inside = own.relative_to(where[3])
            yield from (root / where[4].lstrip("/") / group for group in (inside, *inside.parents))
