"""One run of `edge-bench`: it holds what has been measured so far, and saves it as it grows."""

import re
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path

from edge_sdk.benchmarking import local, storage
from edge_sdk.benchmarking.analysis import analyse, describe
from edge_sdk.benchmarking.android import harness
from edge_sdk.benchmarking.plan import Plan
from edge_sdk.benchmarking.recording import Recording
from edge_sdk.benchmarking.results import Result
from edge_sdk.bundle.manifest_file import MANIFEST_NAME
from edge_sdk.bundle.reading import open_bundle
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.paths import native_path
from edge_sdk.datasets import Dataset, load_dataset
from edge_sdk.inference.evaluation import classes_to_score, evaluate
from edge_sdk.inference.loading import load
from edge_sdk.jetson import Board


class Session:
    def __init__(self, paths: Sequence[Path]) -> None:
        """Each path is a bundle, or results that were saved earlier."""
        paths = [path / storage.JSON_NAME if _holds_only_results(path) else path for path in paths]
        paths = list(dict.fromkeys(paths))
        self._files = [path for path in paths if _is_results_file(path)]
        self.bundles = [open_bundle(path) for path in paths if path not in self._files]
        self._earlier: list[Result] = []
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
        dataset = self._scorable(data, plan) if data else None  # a mismatch must not wait for the end of the run

        def save() -> None:
            if folder and self.results:
                storage.save(self.results, folder)

        with storage.claim_folder(folder, self._files) if folder else nullcontext():
            # Read only now, so that nothing which another run added in the meantime is written over.
            self._earlier = [result for file in self._files for result in storage.read_results(file)]
            if self.bundles:
                self._time(plan, phone, save)
            if dataset:
                # A phone's bundles are scored here, on the CPU.
                self._score(dataset, Plan() if phone else plan, save)
            save()
        finished = {result.bundle for result in self._measured if result.complete}
        if unfinished := [str(bundle.path) for bundle in self.bundles if str(bundle.path) not in finished]:
            raise EdgeError(", ".join(unfinished), "the timing ended early", "Run it again.")

    def _scorable(self, data: Path, plan: Plan) -> Dataset:
        if not self.bundles:
            raise EdgeError("--data", "saved results cannot be scored again", "Give their bundles, or leave it out.")
        dataset = load_dataset(data, fallback=Path(plan.images) if plan.images else None)
        for bundle in self.bundles:
            classes_to_score(bundle, dataset)
        return dataset

    def _time(self, plan: Plan, phone: re.Match[str] | None, save: Callable[[], None]) -> None:
        models = {str(bundle.path): describe(bundle) for bundle in self.bundles}
        recordings: dict[int, Recording] = {}

        def keep(recording: Recording) -> None:
            recordings[id(recording)] = recording
            self._measured = analyse(list(recordings.values()), plan, models)
            save()

        if phone:
            harness.benchmark(self.bundles, plan, keep, phone[1])
        else:
            local.benchmark(self.bundles, plan, keep, Board.detect())

    def _score(self, dataset: Dataset, plan: Plan, save: Callable[[], None]) -> None:
        for bundle in self.bundles:
            score = evaluate(load(bundle.path, plan.threads, plan.device, plan.stem), dataset).map
            digest = bundle.manifest.task.metric.digest(dataset)
            for result in self._measured:
                if result.bundle == str(bundle.path):
                    result.map, result.map_data, result.map_data_digest = score, str(dataset.path), digest
            save()


def _is_results_file(path: Path) -> bool:
    return path.is_file() and path.suffix == ".json" and path.name != MANIFEST_NAME


def _holds_only_results(path: Path) -> bool:
    return (path / storage.JSON_NAME).is_file() and not (path / MANIFEST_NAME).exists()
