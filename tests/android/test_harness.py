"""The harness from end to end. Only adb and the battery are stand-ins: the core and ONNX Runtime are real."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from edge_sdk import EdgeError
from edge_sdk.benchmarking.analysis import analyse, describe
from edge_sdk.benchmarking.android.adb import Adb
from edge_sdk.benchmarking.android.harness import benchmark
from edge_sdk.benchmarking.android.phones import find_phones
from edge_sdk.benchmarking.plan import Plan
from edge_sdk.bundle.reading import open_bundle
from edge_sdk.commands import bench
from edge_sdk.media.images import find_images
from tests.manifest_cases import TABLE, write_case

QUICK = Plan(duration_s=0.3, warmup_s=0, warmup_frames=1, idle_s=0, threads=1, fps=5)
UNTIL_STOPPED = replace(QUICK, duration_s=60)


@pytest.fixture
def bundle(demo_bundle):
    return open_bundle(demo_bundle("onnx"))


def _results(recordings, plan, *bundles):
    return analyse(recordings, plan, {str(bundle.path): describe(bundle) for bundle in bundles})


def _run(bundle, plan=QUICK, serial=None):
    recordings = []
    benchmark([bundle], plan, recordings.append, serial)
    return recordings


def test_energy_is_right_for_either_unit_and_either_sign(attach, bundle):
    gauges = {"µA, negative": -1e6, "µA, positive": 1e6, "mA, negative": -1e3, "mA, positive": 1e3}
    serials = [attach(f"phone{n}:5555", counts_per_amp=counts).name for n, counts in enumerate(gauges.values())]
    plan = replace(QUICK, duration_s=4, idle_s=2)
    with ThreadPoolExecutor(len(serials)) as pool:  # these runs mostly wait
        runs = list(pool.map(lambda serial: _run(bundle, plan, serial), serials))
    for recordings, gauge in zip(runs, gauges, strict=True):
        (result,) = _results(recordings, plan, bundle)
        assert result.complete
        assert result.details["Battery current"] == f"{gauge} when discharging"
        assert result.energy.scope == "phone"
        # The simulated battery gives 4 W under load and 1 W idle, with 1% noise.
        assert (result.energy.power_w, result.energy.idle_w) == pytest.approx((4, 1), rel=0.03)
        assert result.energy.mj_per_frame == pytest.approx(4000 / result.fps, rel=0.03)
        assert set(recordings[0].sensors.throttling.values) == {0, 1}
        assert recordings[0].sensors.clocks_mhz["cpu3-6"].values[0] == 1401.5


def test_the_command_on_a_charging_phone(attach, bundle, scenes, tmp_path, capsys):
    phone = attach(plugged="true")
    named = shutil.copytree(bundle.path, tmp_path / "it's $(touch x); a name")
    photo = find_images(scenes.parent / "images" / "val")[0]
    assert bench.main([str(named), "--on", "android", "--duration", "0.5", "--images", str(photo), "--json"]) == 0
    (result,) = json.loads(capsys.readouterr().out)["results"]
    assert (result["device"], result["provider"], result["threads"]) == ("Stand-in (usb1)", "CPUExecutionProvider", 5)
    assert result["details"]["SoC"] == "Snapdragon 8 Gen 2 (SM8550)"
    assert result["details"]["Cores"] == "3 x 2.02 GHz + 4 x 2.80 GHz + 1 x 3.19 GHz"
    assert result["energy"] is None
    assert "adb connect" in result["no_energy"]
    (check,) = (note for note in result["notes"] if "test image" in note)
    assert check.startswith("The phone agrees") and "boxes and 0 others" in check
    assert "touch" not in (phone / "commands").read_text()
    assert not list((phone / "data/local/tmp").iterdir())


@pytest.mark.parametrize("lacking", ["task pose", "placement crop"])
def test_what_the_app_lacks_is_refused_before_a_phone_is_touched(lacking, attach, bundle, tmp_path, capsys):
    case = next(case for case in TABLE["cases"] if case.get("app") == lacking and "refused" not in case)
    phone, other = attach(), write_case(tmp_path / "other", case, 2)
    assert bench.main([str(bundle.path), str(other), "--on", "android"]) != 0
    assert lacking in capsys.readouterr().err
    assert not (phone / "commands").exists()


def test_bundles_take_turns_and_the_app_is_installed_once(attach, bundle, tmp_path):
    phone = attach(faked=1)
    other = open_bundle(shutil.copytree(bundle.path, tmp_path / "other"))
    recordings = []
    benchmark([bundle, other], replace(QUICK, blocks=2), recordings.append)
    assert [recording.bundle for recording in recordings] == [str(b.path) for b in (bundle, other, other, bundle)]
    assert all("dumpsys battery reset" in recording.sensors.no_power for recording in recordings)
    assert not any(recording.sensors.power_w.values for recording in recordings)
    with pytest.raises(EdgeError, match="onnxruntime bundles cannot run on it"):
        _run(bundle, replace(QUICK, device="gpu; reboot"))
    assert (phone / "commands").read_text().count("install -r") == 1


@pytest.mark.parametrize(
    ("mishap", "message"),
    [("disconnect", "was disconnected"), ("crash", "crashed .*SIGSEGV"), ("lock", "screen was locked")],
)
def test_a_mishap_midway_keeps_partial_results(attach, bundle, mishap, message, monkeypatch):
    monkeypatch.setattr("edge_sdk.benchmarking.android.harness._POLL_RANGE_S", (0.2, 0.2))
    attach(midway=mishap)
    recordings = []
    with pytest.raises(EdgeError, match=message):
        benchmark([bundle], UNTIL_STOPPED, recordings.append)
    (result,) = _results(recordings, UNTIL_STOPPED, bundle)
    assert not result.complete
    assert result.latency.total.count >= 1


def test_a_phone_with_wrong_results_fails_without_stopping_the_next(attach, bundle):
    attach("a", overflows=1)
    attach("b")
    recordings = []
    with pytest.raises(EdgeError, match=r"\(a\).*disagrees with the host.*not numbers"):
        benchmark([bundle], QUICK, recordings.append)
    assert [(r.device, r.complete) for r in recordings] == [("Stand-in (a)", True), ("Stand-in (b)", True)]
    assert "The phone agrees" in recordings[1].notes[0]


@pytest.mark.parametrize(
    ("settings", "serial", "message"),
    [
        (None, None, "no phone is connected"),
        ({}, "other", "other: the phone is not connected"),
        ({"state": "unauthorized"}, None, "accept its debugging prompt"),
        ({"state": "no permissions (user in plugdev group)"}, None, "udev"),
        ({"state": "recovery"}, None, "recovery mode"),
        ({"sdk": 28, "release": 9}, None, "runs Android 9"),
        ({"abis": "x86_64,arm64-v8a"}, None, "processor is x86_64"),
        ({"install_failure": "INSTALL_FAILED_UPDATE_INCOMPATIBLE"}, None, "adb uninstall dev.edgesdk.demo"),
        ({"install_failure": "INSTALL_FAILED_USER_RESTRICTED"}, None, "USER_RESTRICTED"),
    ],
)
def test_a_phone_that_cannot_be_used_is_explained(attach, bundle, settings, serial, message):
    if settings is not None:
        attach(**settings)
    with pytest.raises(EdgeError, match=message):
        _run(bundle, serial=serial)


def test_what_the_host_lacks_is_explained(attach, bundle, tmp_path, monkeypatch):
    attach()
    with pytest.raises(EdgeError, match="--stem"):
        _run(bundle, replace(QUICK, stem="opencl"))
    monkeypatch.setenv("EDGE_SDK_APK", str(tmp_path / "absent.apk"))
    with pytest.raises(EdgeError, match="make apk"):
        _run(bundle)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(EdgeError, match="platform tools"):
        _run(bundle)


def test_a_phone_on_cable_and_wifi_counts_once(attach, capsys):
    attach("cable", serialno="one")
    attach("adb-one._adb-tls-connect._tcp", serialno="one")
    attach("second")
    attach("third", state="unauthorized")
    assert [phone.adb.serial for phone in find_phones(None)] == ["adb-one._adb-tls-connect._tcp", "second"]
    assert "Leaving out third" in capsys.readouterr().err
    assert [phone.adb.serial for phone in find_phones("cable,second")] == ["cable", "second"]


def test_words_stay_words_in_the_phones_shell(attach):
    attach()
    words = ["it's", "$(echo x)", "a; echo b", "*"]
    assert Adb("usb1").shell("printf", "%s\\n", *words).splitlines() == words
