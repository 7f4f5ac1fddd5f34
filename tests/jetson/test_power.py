import errno
import os
import random
from contextlib import closing
from itertools import islice

import pytest

from edge_sdk.jetson import Board, tegrastats
from tests.jetson import boards
from tests.jetson.boards import iio, ina238, ina3221
from tests.mangling import mangled


def nano(root):
    iio(root, "6-0040", ("POM_5V_IN", 5080, 600, 3048), ("POM_5V_GPU", 5080, 200, 1016), ("POM_5V_CPU", 5080, 96, 487))


def tx2(root):
    iio(root, "0-0040", ("VDD_SYS_GPU", 19000, 4, 76), ("VDD_SYS_SOC", 19000, 20, 380), ("VDD_4V0_WIFI", 4800, 4, 19))
    iio(root, "0-0041", ("VDD_IN", 19000, 72, 1368), ("VDD_SYS_CPU", 19000, 8, 152), ("VDD_SYS_DDR", 4800, 40, 192))
    iio(root, "0-0042", ("VDD_MUX", 19000, 80, 1520), ("VDD_5V0_IO_SYS", 5000, 8, 40), ("VDD_3V3_SYS", 3300, 10, 33))


def tx2_nx(root):
    iio(root, "2-0040", ("VDD_IN", 5000, 500, 2500), ("VDD_CPU_GPU", 5000, 100, 500), ("VDD_SOC", 5000, 120, 600))


def xavier_nx_jetpack4(root):
    iio(root, "7-0040", ("VDD_IN", 5000, 800, 4000), ("VDD_CPU_GPU_CV", 5000, 90, 450), ("VDD_SOC", 5000, 240, 1200))


def xavier_nx_guide_names(root):
    ina3221(root, "7-0040", 5, ("5V_IN", 4992, 1000), ("VDD_CPU_GPU", 4992, 200), ("VDD_SOC", 4992, 250))


def agx_xavier_jetpack4(root):
    iio(root, "1-0040", ("GPU", 19250, 60, 1155), ("CPU", 19250, 20, 385), ("SOC", 19260, 130, 2504))
    iio(root, "1-0041", ("CV", 19250, 0, 0), ("VDDRQ", 19200, 10, 192), ("SYS5V", 4985, 540, 2692))


def agx_xavier_jetpack5(root):
    ina3221(root, "1-0040", 3, ("GPU", 19000, 100), ("CPU", 19000, 50), ("SOC", 19000, 120))
    ina3221(root, "1-0041", 4, ("CV", 19000, 0), ("VDDRQ", 19000, 10), ("SYS5V", 5000, 500))


def orin_nx(root):
    ina3221(root, "1-0040", 3, ("VDD_IN", 5072, 1144), ("VDD_CPU_GPU_CV", 5064, 208), ("VDD_SOC", 5064, 496))
    boards.write(root / "sys/class/power_supply/ucsi-source-psy-1", {"voltage_now": 20000000, "current_now": 3000000})


def agx_orin(root):
    ina3221(root, "1-0040", 2, ("VDD_GPU_SOC", 19920, 120), ("VDD_CPU_CV", 19920, 40), ("VIN_SYS_5V0", 5032, 700))
    ina3221(root, "1-0041", 3, ("NC", 0, 0), ("VDDQ_VDD2_1V8AO", 5024, 60), ("NC", 0, 0))


def thor_module(root):
    ina3221(root, "2-0040", 4, ("VDD_GPU", 19800, 0), ("VDD_CPU_SOC_MSS", 19800, 280), ("VIN_SYS_5V0", 5040, 1000))


def thor(root):
    thor_module(root)
    ina238(root, "2-0044", 5, 16_802_000)


@pytest.mark.parametrize(
    ("build", "watts", "rails", "scope"),
    [
        (nano, 3.048, 3, "module"),
        (tx2, 1.368, 9, "module"),
        (tx2_nx, 2.5, 3, "module"),
        (xavier_nx_jetpack4, 4.0, 3, "module"),
        (xavier_nx_guide_names, 4.992, 3, "module"),
        (agx_xavier_jetpack4, 6.928, 6, "module"),  # 1155 + 385 + 2504 + 0 + 192 + 2692 mW
        (agx_xavier_jetpack5, 7.82, 6, "module"),  # 19 V x 280 mA + 5 V x 500 mA
        (boards.orin_nano, 5.0, 3, "module"),
        (orin_nx, 5.802368, 3, "module"),  # 5.072 V x 1.144 A
        (agx_orin, 6.7096, 4, "module"),  # 2.3904 + 0.7968 + 3.5224 W, without VDDQ
        (thor, 16.802, 4, "board"),
    ],
)
def test_total_from_sysfs(tmp_path, build, watts, rails, scope):
    build(tmp_path)
    power = Board.detect(tmp_path).power()
    assert (power.total_w, len(power.rails_w), power.scope, power.no_total) == (
        pytest.approx(watts),
        rails,
        scope,
        None,
    )


LINES = {
    "nano": (
        "RAM 331/3964MB (lfb 758x4MB) SWAP 0/1982MB (cached 0MB) IRAM 0/252kB(lfb 252kB) CPU [3%@102,off] EMC_FREQ 0% "
        "CPU@23C PMIC@100C GPU@22.5C POM_5V_IN 933/990 POM_5V_GPU 0/0 POM_5V_CPU 84/105",
        0.933,
        3,
    ),
    "tx2": (
        "RAM 696/7854MB EMC_FREQ 1%@665 APE 150 MTS fg 0% bg 0% BCPU@30C GPU@28C VDD_IN 1383/1400 VDD_CPU 153/191 "
        "VDD_GPU 76/76 VDD_SOC 384/384 VDD_WIFI 364/335 NVENC 716 VDD_DDR 192/201",
        1.383,
        6,
    ),
    "agx xavier": (
        "RAM 407/15823MB SWAP 0/7911MB (cached 0MB) CPU [1%@2265,0%@2265] GPU@28C CPU@27.5C GPU 1155/1155 CPU 385/385 "
        "SOC 2504/2503 CV 0/0 VDDRQ 192/192 SYS5V 2692/2692",
        6.928,
        6,
    ),
    "agx orin, jetpack 5": (
        "01-03-2023 16:07:54 RAM 2257/30536MB CV0@-256C CPU@41.437C GPU@-256C tj@41.656C VDD_GPU_SOC 2390mW/2390mW "
        "VDD_CPU_CV 796mW/796mW VIN_SYS_5V0 3522mW/3522mW NC 0mW/0mW VDDQ_VDD2_1V8AO 301mW/301mW NC 0mW/0mW",
        6.708,
        4,
    ),
    "orin nano": (
        "04-18-2026 00:17:35 RAM 4098/7620MB CPU [7%@1036,0%@729] GR3D_FREQ 41% cpu@46.656C gpu@46.937C tj@46.937C "
        "VDD_IN 5790mW/5100mW VDD_CPU_GPU_CV 1036mW/1036mW VDD_SOC 2511mW/2511mW",
        5.79,
        3,
    ),
    "agx orin, jetpack 7.2": (
        "07-25-2026 09:08:28 RAM 20642/62817MB GR3D_FREQ 12%@[1300,1300] NVDLA0 off cpu@52.968C/52.968C VDD_GPU_SOC "
        "5139mW/5139mW/5139mW VDD_CPU_CV 3268mW/3268mW/3268mW VIN_SYS_5V0 5500mW/5500mW/5500mW",
        13.907,
        3,
    ),
    "thor": (
        "01-20-2026 22:46:22 RAM 17842/125772MB CPU [0%@972,0%@1566] cpu@30.468C tj@31.218C soc012@30.218C VDD_GPU "
        "0mW/0mW VDD_CPU_SOC_MSS 5535mW/5535mW VIN_SYS_5V0 5040mW/5040mW VIN 16802mW/16802mW",
        16.802,
        4,
    ),
}


@pytest.fixture
def jetson(tmp_path):
    boards.identity(tmp_path, "NVIDIA Jetson", ["tegra234"])
    return tmp_path


@pytest.mark.parametrize(("line", "watts", "rails"), LINES.values(), ids=LINES)
def test_total_from_tegrastats(jetson, line, watts, rails):
    boards.tegrastats(jetson, line)
    power = Board.detect(jetson).power()
    assert (power.total_w, len(power.rails_w)) == (pytest.approx(watts), rails)
    with pytest.raises(ProcessLookupError):
        os.kill(int((jetson / "pid").read_text()), 0)


@pytest.mark.parametrize(("line", "watts", "rails"), LINES.values(), ids=LINES)
def test_a_line_cut_short_never_gives_a_wrong_total(line, watts, rails):
    for end in range(len(line)):
        assert tegrastats.parse(line[:end]).total_w in (None, pytest.approx(watts))


def test_a_mangled_line_gives_a_possible_total_or_a_reason():
    chance, lines = random.Random(0), [line for line, _, _ in LINES.values()]
    run_together = LINES["orin nano"][0].replace("VDD_IN 5790", "VDD_IN 57905790")
    for line in (run_together, *(mangled(chance.choice(lines), chance) for _ in range(5000))):
        power = tegrastats.parse(line)
        assert power.no_total if power.total_w is None else 0 < power.total_w < 500


def test_sysfs_comes_before_tegrastats(jetson):
    agx_orin(jetson)
    boards.tegrastats(jetson, LINES["thor"][0])
    assert Board.detect(jetson).power().total_w == pytest.approx(6.7096)
    assert not (jetson / "pid").exists()


def test_readings_go_on_without_a_total_when_tegrastats_ends(jetson):
    boards.program(jetson, "usr/bin/tegrastats", f"print('a warning'); print({LINES['nano'][0]!r})")
    with closing(Board.detect(jetson).watch_power()) as readings:
        assert [power.total_w for power in islice(readings, 2)] == [0.933, None]


def test_unknown_rails_have_no_total(tmp_path):
    ina3221(tmp_path, "1-0040", 0, ("VDD_CAMERA", 5000, 100), ("VIN_SYS_5V0", 5000, 200), ("NC", 0, 0))
    power = Board.detect(tmp_path).power()
    assert power.rails_w == pytest.approx({"VDD_CAMERA": 0.5, "VIN_SYS_5V0": 1.0})
    assert power.total_w is None
    assert "no known board" in power.no_total


def test_thor_on_a_carrier_without_vin_has_no_total(tmp_path):
    thor_module(tmp_path)
    power = Board.detect(tmp_path).power()
    assert (power.total_w, len(power.rails_w)) == (None, 3)
    assert "VIN" in power.no_total


def test_nano_2gb_has_no_sensor(jetson):
    boards.tegrastats(jetson, "RAM 330/1972MB (lfb 58x4MB) SWAP 0/5082MB (cached 0MB) CPU@23C")
    power = Board.detect(jetson).power()
    assert (power.total_w, power.rails_w) == (None, {})
    assert "no power sensor" in power.no_total


def test_a_silent_rail_is_not_left_out_of_a_sum(tmp_path):
    agx_orin(tmp_path)
    (tmp_path / "sys/class/hwmon/hwmon2/curr2_input").write_text("")
    power = Board.detect(tmp_path).power()
    assert power.total_w is None
    assert "VDD_CPU_CV" in power.no_total


def test_zero_is_never_a_total(tmp_path):
    boards.write(boards.orin_nano(tmp_path), {"curr1_input": 0})
    assert Board.detect(tmp_path).power().total_w is None


@pytest.mark.parametrize("hidden", ["iio:device", "in_power"])
def test_no_permission_is_told_from_no_sensor(tmp_path, monkeypatch, hidden):
    def open_as_user(path, *arguments, real=os.open, **options):  # file modes do not bind root, who runs CI
        if hidden in str(path) and os.path.isfile(path):  # noqa: PTH113
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(path, *arguments, **options)

    nano(tmp_path)
    monkeypatch.setattr(os, "open", open_as_user)
    power = Board.detect(tmp_path).power()
    assert power.total_w is None
    assert "Permission" in power.no_total
