"""One run of `edge-bench`: it holds what has been measured so far, and saves it as it grows."""

import re
from collections.abc import Sequence
from pathlib import Path

from edge_sdk.benchmarking import local, storage
from edge_sdk.benchmarking.analysis import analyse, describe
from edge_sdk.benchmarking.plan import Plan
from edge_sdk.benchmarking.recording import Recording
from edge_sdk.benchmarking.results import Result
from edge_sdk.bundle import MANIFEST_NAME, open_bundle
from edge_sdk.datasets import load_dataset
from edge_sdk.datasets.names import match_classes
from edge_sdk.detector import load
from edge_sdk.errors import EdgeError
from edge_sdk.evaluation import evaluate
from edge_sdk.jetson import Board
from edge_sdk.paths import native_path


class Session:
    def __init__(self, paths: Sequence[Path]) -> None:
        """Each path is a bundle, or results that were saved earlier."""
        paths = [path / storage.JSON_NAME if _holds_only_results(path) else path for path in dict.fromkeys(paths)]
        self._files = [path for path in paths if path.is_file() and path.suffix == ".json"]
        self.bundles = [open_bundle(path) for path in paths if path not in self._files]
        self.started = False
        self._earlier = [result for file in self._files for result in storage.read_results(file)]
        self._measured: list[Result] = []

    @property
    def results(self) -> list[Result]:
        return self._earlier + self._measured

    def run(self, plan: Plan, on: str = "local", data: Path | None = None, folder: Path | None = None) -> None:
        """Time the bundles, score them on `data`, and save in `folder`. After any error, `results` still holds."""
        phone = re.fullmatch(r"android(?::(.+))?", on)
        if on != "local" and not phone:
            raise EdgeError(f"--on {on}", "there is no such place to run", "Give local, android or android:SERIAL.")
        for path in (plan.images, data):
            native_path(Path(path or "."))  # the results must be able to name them
        detectors = [bundle for bundle in self.bundles if bundle.manifest.head]
        dataset = None
        if data:
            dataset = load_dataset(data)
            for bundle in detectors:
                match_classes(bundle.manifest.names, dataset)  # a mismatch must not wait for the end of the run
        if folder:
            storage.prepare_folder(folder, self._files)
        models = {str(bundle.path): describe(bundle) for bundle in self.bundles}
        recordings: dict[int, Recording] = {}

        def save() -> None:
            if folder and self.results:
                storage.save(self.results, folder)

        def keep(recording: Recording) -> None:
            recordings[id(recording)] = recording
            self._measured = analyse(list(recordings.values()), plan, models)
            save()

        self.started = True
        if self.bundles and phone:
            from edge_sdk import android

            android.benchmark(self.bundles, plan, keep, phone[1])
        elif self.bundles:
            local.benchmark(self.bundles, plan, keep, Board.detect())
        if dataset is not None:
            # A phone's bundles are scored here, on the CPU.
            options = (None, "cpu", None) if phone else (plan.threads, plan.device, plan.stem)
            for bundle in detectors:
                score = evaluate(load(bundle.path, *options), dataset).map
                for result in self._measured:
                    if result.bundle == str(bundle.path):
                        result.map, result.map_data = score, str(data)
                save()
        save()


def _holds_only_results(path: Path) -> bool:
    return (path / storage.JSON_NAME).is_file() and not (path / MANIFEST_NAME).exists()
