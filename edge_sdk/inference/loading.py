"""`edge_sdk.load`: from a folder to a detector."""

import os
from functools import partial

from edge_sdk.bundle.reading import open_bundle
from edge_sdk.core.errors import refuse_address
from edge_sdk.core.letterbox import letterbox
from edge_sdk.inference.detector import Detector, FrontEnd
from edge_sdk.inference.lanes import Lanes
from edge_sdk.inference.opener import EngineOpener
from edge_sdk.inference.sparse import SparseEngine


def load(
    bundle: str | os.PathLike[str], threads: int | None = None, device: str = "cpu", stem: str | None = None
) -> Detector:
    """Open a bundle with the engine that its manifest names.

    `stem="opencl"` or `"cuda"` moves preprocessing and the Focus stem to the GPU. A device that is asked for is used or
    refused, never replaced.
    """
    refuse_address(bundle, device, stem)
    opened = open_bundle(bundle)
    manifest = opened.manifest
    front_end: FrontEnd = partial(letterbox, spec=manifest.input)
    network = manifest.network
    if stem is not None:
        from edge_sdk.runtimes.stems import open_stem

        front_end, network = open_stem(stem, opened)
    staged = manifest.staged if device == "cpu" and stem is None else None  # on a GPU, each further call is costly
    parts = [staged.scores, *(branch.network for branch in staged.branches)] if staged else []
    open_network = EngineOpener(opened, [network, *parts], device)

    open_with = partial(SparseEngine, open_network, whole=network, staged=staged)
    engine = open_with(threads)
    return Detector(opened, engine, front_end, Lanes(open_with, engine.threads) if device == "cpu" else None)
