"""CPU quotas, on made-up /proc and /sys trees."""

import os

import pytest

from edge_sdk.runtimes import usable_cores

V2 = "30 24 0:26 {top} /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw\n"
V1 = "37 36 0:33 {top} /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
V1_GROUPS = "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n0::/\n"


def v1_quota(folder, quota):
    return {f"cpu,cpuacct/{folder}/cpu.cfs_quota_us": quota, f"cpu,cpuacct/{folder}/cpu.cfs_period_us": 100000}


CASES = {
    "no limit": ("0::/app\n", V2, "/", {"app/cpu.max": "max 100000"}, 8),
    "a container": ("0::/\n", V2, "/", {"cpu.max": "200000 100000"}, 2),
    "another period": ("0::/\n", V2, "/", {"cpu.max": "150000 50000"}, 3),
    "a fraction": ("0::/\n", V2, "/", {"cpu.max": "250000 100000"}, 2),
    "under one core": ("0::/\n", V2, "/", {"cpu.max": "10000 100000"}, 1),
    "above the affinity": ("0::/\n", V2, "/", {"cpu.max": "3200000 100000"}, 8),
    "a tighter parent": ("0::/a/b/c\n", V2, "/", {"a/cpu.max": "300000 100000", "a/b/c/cpu.max": "600000 100000"}, 3),
    "a tighter child": ("0::/a/b:c\n", V2, "/", {"a/cpu.max": "600000 100000", "a/b:c/cpu.max": "400000 100000"}, 4),
    "a neighbour": ("0::/a\n", V2, "/", {"b/cpu.max": "100000 100000"}, 8),
    "a mount of another group": ("0::/a\n", V2, "/b", {"cpu.max": "100000 100000"}, 8),
    "version 1": (V1_GROUPS, V1, "/", v1_quota("docker", 200000) | v1_quota("docker/abc", -1), 2),
    "version 1 in a container": (V1_GROUPS, V1, "/docker/abc", v1_quota(".", 300000), 3),
    "version 1 with no limit": (V1_GROUPS, V1, "/", v1_quota("docker/abc", -1) | v1_quota("other", 100000), 8),
}


@pytest.fixture(autouse=True)
def eight_cpus(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(4, 12)), raising=False)


@pytest.mark.parametrize("case", CASES)
def test_the_tightest_limit_counts(case, tmp_path):
    groups, mount, top, limits, expected = CASES[case]
    mounts = "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n" + mount.format(top=top)
    files = {f"sys/fs/cgroup/{name}": f"{value}\n" for name, value in limits.items()}
    for name, text in {"proc/self/cgroup": groups, "proc/self/mountinfo": mounts, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == expected


def test_without_control_groups_the_affinity_counts(tmp_path):
    assert usable_cores(tmp_path) == 8
