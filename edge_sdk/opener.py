"""Opening a bundle's networks in their engine, now or later."""

import tempfile
from pathlib import Path

from edge_sdk.bundle import Bundle
from edge_sdk.manifest import Network
from edge_sdk.runtimes import Engine, open_engine


class EngineOpener:
    """An engine that is opened on first use gets the files as they were at `load`, whatever became of the bundle."""

    def __init__(self, bundle: Bundle, networks: list[Network], device: str) -> None:
        self._folder, self._engine, self._device = bundle.path.absolute(), bundle.manifest.engine, device
        self._contents = {name: (bundle.path / name).read_bytes() for network in networks for name in network.files}

    def __call__(self, network: Network, threads: int | None) -> Engine:
        files = {self._folder / name: self._contents[name] for name in network.files}
        if all(file.is_file() and file.read_bytes() == content for file, content in files.items()):
            return open_engine(self._engine, self._folder, network, threads, self._device)
        with tempfile.TemporaryDirectory(prefix="edge-sdk-") as folder:
            for file, content in files.items():
                Path(folder, file.name).write_bytes(content)
            return open_engine(self._engine, Path(folder), network, threads, self._device)
