"""Jetson file systems, laid out as the kernel's drivers lay them out."""

import os
import sys


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        draft = root / f"{name}.draft"  # sysfs never shows half a value
        draft.write_text(f"{content}\n")
        draft.replace(root / name)


def identity(root, model, compatible, release="# R36 (release), REVISION: 4.3, GCID: 38968081, BOARD: generic"):
    write(root, {"etc/nv_tegra_release": release})
    tree = root / "sys/firmware/devicetree/base"
    tree.mkdir(parents=True, exist_ok=True)
    (tree / "model").write_text(f"{model}\0")
    (tree / "compatible").write_text("".join(f"nvidia,{name}\0" for name in compatible))


def _chip(root, driver, address):
    """A chip's real folder, which the driver's folder only links to."""
    chip = root / f"sys/devices/platform/i2c-{address.split('-')[0]}/{address}"
    chip.mkdir(parents=True)
    link = root / f"sys/bus/i2c/drivers/{driver}/{address}"
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(chip)
    write(link.parent, {"bind": "", "uevent": ""})
    return chip


def _hwmon(root, driver, address, number):
    folder = _chip(root, driver, address) / f"hwmon/hwmon{number}"
    write(folder, {"name": driver})
    (root / "sys/class/hwmon").mkdir(parents=True, exist_ok=True)
    (root / f"sys/class/hwmon/hwmon{number}").symlink_to(folder)
    return folder


def iio(root, address, *channels):
    """JetPack 4. Each channel is (name, mV, mA, mW)."""
    folder = _chip(root, "ina3221x", address) / f"iio:device{address[-1]}"
    for k, (name, mv, ma, mw) in enumerate(channels):
        files = {f"rail_name_{k}": name, f"in_voltage{k}_input": mv, f"in_current{k}_input": ma}
        write(folder, {**files, f"in_power{k}_input": mw, f"crit_current_limit_{k}": "32760 ma"})
    return folder


def ina3221(root, address, number, *channels):
    """JetPack 5 and later. Each channel is (name, mV, mA)."""
    folder = _hwmon(root, "ina3221", address, number)
    write(folder, {"in7_label": "sum of shunt voltages", "in7_input": 9000, "curr4_input": 1800})
    write(folder, {"update_interval": 1, "samples": 1})
    for k, (name, mv, ma) in enumerate(channels, 1):
        write(folder, {f"in{k}_label": name, f"in{k}_input": mv, f"curr{k}_input": ma, f"in{k + 3}_input": ma * 5})
    return folder


def ina238(root, address, number, microwatts):
    folder = _hwmon(root, "ina238", address, number)
    write(folder, {"power1_input": microwatts, "in0_input": 2, "in1_input": 28000, "curr1_input": 600})
    return folder


def zones(root, **millidegrees):
    for number, (name, value) in enumerate(millidegrees.items()):
        write(root / f"sys/class/thermal/thermal_zone{number}", {"type": name.replace("_", "-"), "temp": value})


def program(root, path, body):
    write(root, {path: f"#!{sys.executable} -S\nimport os, sys, time\n{body}"})
    (root / path).chmod(0o755)


def tegrastats(root, line):
    """Prints `line` at the interval it is given until it is stopped, and leaves its process id in `pid`."""
    body = f"""
open({os.fspath(root / "pid")!r}, "w").write(str(os.getpid()))
assert sys.argv[1] == "--interval"
for _ in range(600):
    print({line!r}, flush=True)
    time.sleep(int(sys.argv[2]) / 1000)
"""
    program(root, "usr/bin/tegrastats", body)


def orin_nano(root):
    """It draws 5 W. Returns the folder of its power monitor."""
    identity(root, "NVIDIA Jetson Orin Nano Developer Kit", ["p3768-0000+p3767-0005", "p3767-0005", "tegra234"])
    zones(root, cpu_thermal=46656, gpu_thermal=46937, tj_thermal=47000)
    return ina3221(root, "1-0040", 1, ("VDD_IN", 5000, 1000), ("VDD_CPU_GPU_CV", 5000, 200), ("VDD_SOC", 5000, 300))
