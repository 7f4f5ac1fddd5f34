"""`edge_sdk.load`: from a folder to a detector."""

import os
from functools import partial

from edge_sdk.bundle.manifest import Network
from edge_sdk.bundle.reading import find_bundle
from edge_sdk.core.errors import refuse_address
from edge_sdk.core.letterbox import letterbox
from edge_sdk.inference.detector import Detector, FrontEnd
from edge_sdk.inference.lanes import Lanes
from edge_sdk.inference.sparse import SparseEngine
from edge_sdk.inference.unhashed import UnhashedEngine
from edge_sdk.runtimes import Engine, Model, open_engine, usable_cores
from edge_sdk.runtimes.resilient import ResilientEngine


def load(
    bundle: str | os.PathLike[str], threads: int | None = None, device: str = "cpu", stem: str | None = None
) -> Detector:
    """Open a bundle with the engine that its manifest names.

    `stem="opencl"` or `"cuda"` moves preprocessing and the Focus stem to the GPU. A device that is asked for is used or
    refused, never replaced.
    """
    refuse_address(bundle, device, stem)
    opened = find_bundle(bundle)
    manifest = opened.manifest
    gpu_stem = None if stem is None else manifest.stem
    whole = gpu_stem.trunk if gpu_stem else manifest.network
    staged = manifest.staged if device == "cpu" and stem is None else None  # on a GPU, each further call is costly
    parts = [staged.scores, *(branch.network for branch in staged.branches)] if staged else []
    names = [name for network in (whole, *parts) for name in network.files]
    # Engines that are opened later get these too, whatever became of the folder.
    contents = opened.check_files(keep=[*names, gpu_stem.weights] if gpu_stem else names)

    front_end: FrontEnd = partial(letterbox, spec=manifest.input)
    if stem is not None:
        from edge_sdk.runtimes.stems import open_stem

        front_end = open_stem(stem, opened, contents)
    folder, cores = opened.path.absolute(), usable_cores()
    share_of = cores if threads is None and device == "cpu" else None

    def open_network(network: Network, count: int | None) -> Engine:
        model = Model(folder, network, contents, manifest)
        open_copy = partial(open_engine, manifest.engine, model, device=device)
        engine = ResilientEngine(open_copy, cores if count is None else count, share_of)
        return UnhashedEngine(engine, model, manifest.input, device) if manifest.format == 1 else engine

    open_with = partial(SparseEngine, open_network, whole=whole, staged=staged)
    engine = open_with(threads)
    return Detector(opened, engine, front_end, Lanes(open_with, engine.threads) if device == "cpu" else None)
