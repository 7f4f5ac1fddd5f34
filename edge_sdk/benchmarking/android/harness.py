"""`edge-bench --on android`: the same plan as on a local machine, run by the app on each phone."""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
import numpy as np

from edge_sdk.benchmarking.android import app, battery, correctness
from edge_sdk.benchmarking.android.phones import Phone, find_phones
from edge_sdk.benchmarking.android.protocol import Check, PhoneJob, RawImage, Record
from edge_sdk.benchmarking.android.transcribe import transcribe
from edge_sdk.benchmarking.frames import load_frames
from edge_sdk.benchmarking.plan import Plan, alternate, cool_down
from edge_sdk.benchmarking.recording import Recording
from edge_sdk.bundle.manifest_file import bundle_files
from edge_sdk.bundle.reading import Bundle
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.progress import say

# Each look at the record wakes the phone's radio and costs power, while a disconnect loses what came after the last.
_POLLS_PER_BLOCK = 10
_POLL_RANGE_S = (0.2, 10.0)
_APP_TASKS = ("detect", "raw")


def benchmark(
    bundles: Sequence[Bundle], plan: Plan, keep: Callable[[Recording], None], serial: str | None = None
) -> None:
    """Give `keep` every block, whole or partial. A phone that fails does not stop the others; its error comes last."""
    if plan.stem:
        raise EdgeError("--stem", "the Android app runs the whole network in one engine", "Leave the option out.")
    for bundle in bundles:
        _require_runnable(bundle)
    frames = load_frames(plan.images)
    phones = find_phones(serial)
    apk = app.find_apk()
    failures = []
    for phone in phones:
        try:
            phone.require_supported()
            app.install(phone.adb, apk)
            _run_blocks(phone, bundles, frames, plan, keep)
        except EdgeError as failure:
            failures.append(failure)
    for earlier in failures[:-1]:
        say(str(earlier))
    if failures:
        raise failures[-1]


def _require_runnable(bundle: Bundle) -> None:
    """The app would refuse it too, but only after it was installed."""
    manifest = bundle.manifest
    next_step = "Leave out --on android to time it on this machine."
    if manifest.task_name not in _APP_TASKS:
        raise EdgeError(bundle.path, f"the Android app does not have the task {manifest.task_name}", next_step)
    if not manifest.input.is_padded:
        raise EdgeError(
            bundle.path, f"the Android app does not have the placement {manifest.input.placement}", next_step
        )


def _run_blocks(
    phone: Phone, bundles: Sequence[Bundle], frames: list[np.ndarray], plan: Plan, keep: Callable[[Recording], None]
) -> None:
    start = battery.read_state(phone.adb)
    if start.no_power:
        say(f"{phone.name}: there will be no energy figure. {start.no_power}")
        plan = msgspec.structs.replace(plan, idle_s=0)
    references = [correctness.Reference(bundle, frames[0]) for bundle in bundles]
    verdicts: dict[int, correctness.Verdict] = {}
    order = alternate(range(len(bundles)), plan.blocks)
    try:
        with tempfile.TemporaryDirectory() as folder:
            app.push(phone.adb, stage(Path(folder, "inbox"), bundles, frames, plan))
        for number, index in enumerate(order, 1):
            bundle, record = bundles[index], Record()
            recording = Recording(bundle=str(bundle.path), device=phone.name, details=phone.details())
            note = cool_down(lambda: battery.read_state(phone.adb).temperature_c, start.temperature_c, plan.cooldown_s)
            if note:
                recording.notes.append(note)
            say(f"{phone.name}: timing {bundle.path} for {plan.block_s:g} s (block {number} of {len(order)})")
            try:
                _run_block(phone, f"job-{index}.json", plan, record, recording)
            finally:
                transcribe(record, recording)
                if index not in verdicts and (check := record.first(Check)):
                    verdicts[index] = references[index].judge(check)
                    recording.notes.append(verdicts[index].sentence)
                keep(recording)
    finally:
        app.clean_up(phone.adb)
    for index, verdict in verdicts.items():
        if verdict.wrong:
            next_step = "Do not use this bundle on this phone. Try another --device, or convert it with more precision."
            raise EdgeError(f"{phone.name}: {bundles[index].path}", verdict.sentence, next_step)


def _run_block(phone: Phone, job_file: str, plan: Plan, record: Record, recording: Recording) -> None:
    # The app cannot tell a faked battery from a real one, so the host looks before and after.
    sensors = recording.sensors
    sensors.no_power = battery.read_state(phone.adb).no_power
    app.run_job(phone.adb, job_file, record, float(np.clip(plan.block_s / _POLLS_PER_BLOCK, *_POLL_RANGE_S)))
    sensors.no_power = sensors.no_power or battery.read_state(phone.adb).no_power


def stage(folder: Path, bundles: Sequence[Bundle], frames: list[np.ndarray], plan: Plan) -> Path:
    """Lay out all that the app needs. Bundles are numbered, so that no name of the user's reaches the phone's shell."""
    folder.mkdir()
    images = [RawImage(f"frame-{index}.bgr", *frame.shape[:2]) for index, frame in enumerate(frames)]
    for image, frame in zip(images, frames, strict=True):
        (folder / image.file).write_bytes(frame.tobytes())
    for index, bundle in enumerate(bundles):
        job = PhoneJob(
            bundle=f"bundle-{index}",
            images=images,
            device=plan.device,
            threads=plan.threads,
            duration_s=plan.block_s,
            fps=plan.fps,
            idle_s=plan.idle_s,
            warmup_s=plan.warmup_s,
            warmup_frames=plan.warmup_frames,
            check=correctness.THRESHOLDS,
            check_values=correctness.VALUES_PER_OUTPUT,
        )
        (folder / f"job-{index}.json").write_bytes(msgspec.json.encode(job))
        (folder / job.bundle).mkdir()
        for name in bundle_files(bundle.manifest):
            shutil.copyfile(bundle.path / name, folder / job.bundle / name)
    return folder
