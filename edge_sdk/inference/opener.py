"""Opening a bundle's networks in their engine, now or later."""

import tempfile
from functools import partial
from pathlib import Path

from edge_sdk.bundle.manifest import Network
from edge_sdk.bundle.reading import Bundle
from edge_sdk.runtimes import Engine, open_engine, usable_cores
from edge_sdk.runtimes.contention import threads_that_fit
from edge_sdk.runtimes.resilient import ResilientEngine


class EngineOpener:
    """Opens one detector's engines. They get the files as they were at `load`, whatever became of the bundle.

    Once a thread count has been left to it, all its engines make way for other programs, those of lanes too.
    """

    def __init__(self, bundle: Bundle, networks: list[Network], device: str) -> None:
        self._folder, self._engine, self._device = bundle.path.absolute(), bundle.manifest.engine, device
        self._contents = {name: (bundle.path / name).read_bytes() for network in networks for name in network.files}
        self._default_threads: int | None = None

    def __call__(self, network: Network, threads: int | None) -> Engine:
        if threads is None:
            threads = self._default_threads = self._default_threads or usable_cores()
        return ResilientEngine(partial(self._open, network), threads, partial(self._share_of, threads))

    def _share_of(self, threads: int) -> int:
        if self._default_threads is None or self._device != "cpu":
            return threads
        return max(1, threads * threads_that_fit(self._default_threads) // self._default_threads)

    def _open(self, network: Network, threads: int) -> Engine:
        files = {self._folder / name: self._contents[name] for name in network.files}
        if all(file.is_file() and file.read_bytes() == content for file, content in files.items()):
            return open_engine(self._engine, self._folder, network, threads, self._device)
        with tempfile.TemporaryDirectory(prefix="edge-sdk-") as folder:
            for file, content in files.items():
                Path(folder, file.name).write_bytes(content)
            return open_engine(self._engine, Path(folder), network, threads, self._device)
