import errno
import os

import pytest

from edge_sdk.jetson import Board
from tests.jetson import boards


@pytest.mark.parametrize(
    ("compatible", "name"),
    [
        (["p3449-0000-b00+p3448-0000-b00", "jetson-nano", "tegra210"], "Jetson Nano"),
        (["p3542-0000+p3448-0003", "tegra210"], "Jetson Nano 2GB"),
        (["p2597-0000+p3310-1000", "quill", "tegra186"], "Jetson TX2"),
        (["p3509-0000+p3668-0001", "tegra194"], "Jetson Xavier NX"),
        (["galen", "p2822-0000+p2888-0001", "tegra194"], "Jetson AGX Xavier"),
        (["p3768-0000+p3767-0000", "tegra234"], "Jetson Orin NX"),
        (["p3768-0000+p3767-0005-super", "tegra234"], "Jetson Orin Nano"),
        (["p3737-0000+p3701-0005", "tegra234"], "Jetson AGX Orin"),
        (["p4071-0000+p3834-0008", "tegra264"], "Jetson AGX Thor"),
        (["p9999-0000", "tegra300"], "Some Carrier"),
    ],
)
def test_the_module_is_named_whatever_its_carrier(tmp_path, compatible, name):
    boards.identity(tmp_path, "Some Carrier", compatible)
    board = Board.detect(tmp_path)
    assert (board.name, board.l4t, board.is_jetson) == (name, "36.4.3", True)


def test_another_machine_has_nothing_to_report(tmp_path):
    board = Board.detect(tmp_path)
    assert (board.is_jetson, board.name, board.details(), board.power().total_w) == (False, None, {}, None)
    assert (board.thermal.hottest_c(), board.thermal.throttled(), board.thermal.clocks_mhz()) == (None, None, {})


def test_the_release_falls_back_on_the_package(tmp_path):
    status = "Package: nano\nVersion: 6.2\n\nPackage: nvidia-l4t-core\nStatus: installed\nVersion: 38.2.0-20250821\n"
    boards.write(tmp_path / "var/lib/dpkg", {"status": status, "info/nvidia-l4t-core.list": ""})
    assert Board.detect(tmp_path).l4t == "38.2.0"


def test_power_mode_is_only_queried(tmp_path):
    boards.orin_nano(tmp_path)
    answer = "NVPM WARN: fan mode is not set!\nNV Power Mode: MAXN_SUPER\n2"
    boards.program(tmp_path, "usr/sbin/nvpmodel", f"assert sys.argv[1:] == ['-q']; print({answer!r})")
    details = Board.detect(tmp_path).details()
    assert (details["power mode"], details["power sensor update_interval"]) == ("MAXN_SUPER", "1")


def test_dead_zones_are_listed_but_never_hottest(tmp_path, monkeypatch):
    def read(descriptor, size, real=os.read):
        if (content := real(descriptor, size)).startswith(b"asleep"):
            raise BlockingIOError(errno.EAGAIN, "Resource temporarily unavailable")
        return content

    boards.zones(tmp_path, CPU_therm=41437, GPU_therm=-256000, cv0_thermal="asleep", PMIC_Die=100000, tj_thermal=-5500)
    monkeypatch.setattr(os, "read", read)
    thermal = Board.detect(tmp_path).thermal
    assert thermal.temperatures_c() == {"cpu": 41.437, "gpu": None, "cv0": None, "tj": -5.5}
    assert thermal.hottest_c() == 41.437


def test_clocks(tmp_path):
    cpu, gpu = tmp_path / "sys/devices/system/cpu/cpufreq/policy0", tmp_path / "sys/class/devfreq/17000000.gpu"
    boards.write(cpu, {"scaling_cur_freq": 1728000, "scaling_min_freq": 1728000, "scaling_max_freq": 1728000})
    boards.write(gpu, {"cur_freq": 612000000, "min_freq": 306000000, "max_freq": 1020000000})
    boards.write(tmp_path / "sys/class/devfreq/gpu-nvd-0", {"cur_freq": 1692000000})  # Thor's video engines
    thermal = Board.detect(tmp_path).thermal
    assert (thermal.clocks_mhz(), thermal.clocks_pinned()) == ({"cpu": 1728, "gpu": 612}, False)
    boards.write(gpu, {"min_freq": 1020000000})
    assert thermal.clocks_pinned()


def test_a_capped_clock_or_new_overcurrent_is_throttling_but_a_fan_is_not(tmp_path):
    cooling, events = tmp_path / "sys/class/thermal", tmp_path / "sys/class/hwmon/hwmon2"
    boards.write(cooling / "cooling_device0", {"type": "pwm-fan", "cur_state": 3})
    boards.write(cooling / "cooling_device1", {"type": "devfreq-17000000.gpu", "cur_state": 0})
    boards.write(events, {"name": "soctherm_oc", "oc3_event_cnt": 40})
    thermal = Board.detect(tmp_path).thermal
    assert thermal.throttled() is False
    boards.write(events, {"oc3_event_cnt": 41})
    assert (thermal.throttled(), thermal.throttled()) == (True, False)
    boards.write(cooling / "cooling_device1", {"cur_state": 2})
    assert thermal.throttled()
