"""The demo app on a phone: installing it, giving it files, and following a run."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

from edge_sdk.benchmarking.android.adb import TRANSFER_TIMEOUT_S, Adb
from edge_sdk.benchmarking.android.protocol import Failed, Finished, Record
from edge_sdk.bundle.reading import file_digest
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.paths import cache_folder
from edge_sdk.core.progress import say

PACKAGE = "dev.edgesdk.demo"
CACHE = cache_folder("android")
LAST_BUILT_APK = CACHE / "edge-demo.apk"

# Apps may read the first folder but not write to it, and adb may read an app's folder on shared storage.
_INBOX = "/data/local/tmp/edge-sdk"
_RECORD = f"/sdcard/Android/data/{PACKAGE}/files/record.jsonl"
_SILENCE_S = 30  # the app writes several times a second, whatever its engine is doing


def find_apk() -> Path:
    apk = Path(os.environ.get("EDGE_SDK_APK") or LAST_BUILT_APK)
    if not apk.is_file():
        next_step = "Run `make apk` in the Edge SDK folder, or set EDGE_SDK_APK to an APK that was built elsewhere."
        raise EdgeError(apk, "the Android app has not been built", next_step)
    return apk.resolve()


def install(adb: Adb, apk: Path) -> None:
    installed = adb.shell("pm", "path", PACKAGE, check=False).strip().removeprefix("package:")
    if not (installed and adb.shell("sha256sum", installed, check=False).startswith(file_digest(apk))):
        say(f"Installing the app on {adb.serial}")
        try:
            adb.run("install", "-r", apk, timeout_s=TRANSFER_TIMEOUT_S)
        except EdgeError as error:
            if not re.search("UPDATE_INCOMPATIBLE|VERSION_DOWNGRADE", error.cause):
                raise
            next_step = f"Remove it, and the bundles imported into it, with `adb uninstall {PACKAGE}`."
            raise EdgeError(adb.serial, "it has the app from another builder or a later release", next_step) from error
    # A new app starts out interpreted, and would speed up in the middle of the run.
    adb.shell("cmd", "package", "compile", "-m", "speed", PACKAGE, check=False, timeout_s=TRANSFER_TIMEOUT_S)


def push(adb: Adb, folder: Path) -> None:
    """Replace the app's inbox with a folder of the host."""
    adb.shell("rm", "-rf", _INBOX)
    adb.run("push", folder, _INBOX, timeout_s=TRANSFER_TIMEOUT_S)
    adb.shell("chmod", "-R", "a+rX", _INBOX)


def clean_up(adb: Adb) -> None:
    """Stop the app and remove what was pushed, if the phone is still there."""
    with suppress(EdgeError):
        adb.shell("am", "force-stop", PACKAGE)
        adb.shell("rm", "-rf", _INBOX, _RECORD)


def run_job(adb: Adb, job_file: str, record: Record, poll_s: float) -> None:
    """Run a job of the inbox in a fresh process. If the run fails, `record` keeps what had arrived."""
    adb.shell("am", "force-stop", PACKAGE)
    adb.shell("rm", "-f", _RECORD)
    adb.shell("input", "keyevent", "KEYCODE_WAKEUP", check=False)
    reply = adb.shell("am", "start", "-W", "-n", f"{PACKAGE}/.HeadlessActivity", "--es", "job", f"{_INBOX}/{job_file}")
    if refusal := re.search(r"^Error: (.*)", reply, re.MULTILINE):  # `am` does not always set its exit status
        raise EdgeError(adb.serial, f"the app did not start ({refusal[1]})", "Unlock the phone and run again.")

    heard_s = time.monotonic()
    while not record.first(Finished):
        time.sleep(poll_s)
        # In this order, an app that is found dead has nothing more to write.
        alive = adb.run("shell", f"pidof {PACKAGE} || true").strip()
        if news := adb.shell("tail", "-c", f"+{record.bytes_read + 1}", _RECORD, check=False):
            record.feed(news)
            heard_s = time.monotonic()
        if failure := record.first(Failed):
            raise EdgeError(f"{adb.serial}: {failure.place}", failure.cause, failure.next_step)
        if not alive and not record.first(Finished):
            raise _crash(adb)
        if time.monotonic() - heard_s > _SILENCE_S:
            cause = "the app has stopped writing" if record.bytes_read else f"adb cannot read {_RECORD}"
            raise EdgeError(adb.serial, cause, "Unlock the phone and run again, or use the app's Benchmark screen.")


def _crash(adb: Adb) -> EdgeError:
    """The reason is in the log's last report on the app: a fatal signal, or the line after Java's `Process:`."""
    log = adb.shell("logcat", "-b", "crash", "-d", "-v", "raw", check=False)
    name = re.escape(PACKAGE)
    # A signal's line has only the last 15 characters of the name.
    reasons = re.findall(rf"^(Fatal signal [^,]*).*{re.escape(PACKAGE[-15:])}|^Process: {name},.*\n(.*)", log, re.M)
    reason = f" (the last crash logged: {''.join(reasons[-1])})" if reasons else ", or Android closed it"
    return EdgeError(adb.serial, f"the app crashed{reason}", "`adb logcat -b crash` has more. Try another --device.")
