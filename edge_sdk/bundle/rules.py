"""What must hold of a manifest before an engine or a task may rely on it.

ManifestRules.java has the same rules, and tests/manifest_cases.yaml holds both to one table.
"""

from collections.abc import Iterator
from pathlib import PurePath

from edge_sdk.bundle.manifest import Branch, Manifest, Network, Staged, Stem
from edge_sdk.tasks.head import Head, Level

# The suffixes of a network's files, and the layouts that it can have.
_ENGINES = {
    "ncnn": ([".param", ".bin"], ["nchw"]),
    "litert": ([".tflite"], ["nhwc"]),
    "onnxruntime": ([".onnx"], ["nchw", "nhwc"]),
}


def first_fault(manifest: Manifest) -> str | None:
    """Only the first, because each rule relies on those before it."""
    return next(_faults(manifest), None)


def _faults(manifest: Manifest) -> Iterator[str]:
    yield from _network_faults(manifest, manifest.network)
    if manifest.network.input != "pixels":
        yield "the network's input must be named pixels"
    if (manifest.head or manifest.stem) and not manifest.input.is_padded:
        yield f"`head` and `stem` need a padded input, not a {manifest.input.placement}"
    if manifest.head:
        yield from _head_faults(manifest, manifest.head)
    elif manifest.task.needs_head:
        yield f"the task {manifest.task_name} needs a `head`"
    if fault := manifest.task.fault(manifest.network.shapes):
        yield fault
    if manifest.stem:
        yield from _stem_faults(manifest, manifest.stem)
    if manifest.staged:
        yield from _staged_faults(manifest, manifest.staged)


def _network_faults(manifest: Manifest, network: Network) -> Iterator[str]:
    suffixes, layouts = _ENGINES[manifest.engine]
    if [PurePath(name).suffix for name in network.files] != suffixes or network.layout not in layouts:
        yield f"the network's files or layout are not those of {manifest.engine}"
    yield from (f"{name} has no hash under `files`" for name in network.files if name not in manifest.files)
    if len(network.shapes) != len(network.outputs):
        yield "two outputs have the same name"


def _head_faults(manifest: Manifest, head: Head) -> Iterator[str]:
    for level in head.levels:
        yield from _level_faults(manifest, head, level)
    shapes = manifest.network.shapes
    if head.prototypes is not None and not _is_map(shapes.get(head.prototypes, ())):
        yield f"the network has no output {head.prototypes} that holds prototypes"
    if len(set(head.outputs)) != len(head.outputs):
        yield "the head uses an output twice"
    if len({shapes[level.classes][1] // level.predictions_per_cell for level in head.levels}) > 1:
        yield "the head's levels differ in their number of classes"


def _level_faults(manifest: Manifest, head: Head, level: Level) -> Iterator[str]:
    spec, shapes, count = manifest.input, manifest.network.shapes, level.predictions_per_cell
    if spec.stride % level.stride or spec.height % spec.stride or spec.width % spec.stride:
        yield f"the input size and stride do not fit the head's stride of {level.stride}"
    if (head.coding == "anchors") != bool(level.anchors):
        yield f"the anchors do not fit boxes coded as {head.coding}"
    cells = spec.height // level.stride, spec.width // level.stride
    for name in (level.classes, level.box, level.objectness, level.extra):
        if name is not None and (not _is_map(shape := shapes.get(name, ())) or shape[1] % count or shape[2:] != cells):
            yield f"the network has no output {name} of {cells[0]}x{cells[1]} cells"
    box_values = shapes[level.box][1] // count
    if box_values % 4 or (box_values != 4 and head.coding != "distances"):
        yield f"{level.box} holds no boxes"
    if level.objectness and shapes[level.objectness][1] != count:
        yield f"{level.objectness} holds no objectness"


def _stem_faults(manifest: Manifest, stem: Stem) -> Iterator[str]:
    yield from _network_faults(manifest, stem.trunk)
    if stem.weights not in manifest.files:
        yield f"{stem.weights} has no hash under `files`"
    if stem.trunk.shapes != manifest.network.shapes or stem.trunk.input == manifest.network.input:
        yield "the trunk of `stem` is not the rest of the network"


def _staged_faults(manifest: Manifest, staged: Staged) -> Iterator[str]:
    head, whole = manifest.head, manifest.network
    parts = [staged.scores, *(branch.network for branch in staged.branches)]
    for part in parts:
        yield from _network_faults(manifest, part)
    if len({whole.files, *(part.files for part in parts)}) <= len(parts):
        yield "each part of `staged` needs files of its own"
    given = [output for part in parts for output in part.outputs if output.name in whole.shapes]
    if staged.scores.input != whole.input or len(given) != len(whole.outputs) or {*given} != {*whole.outputs}:
        yield "the parts of `staged` do not add up to the network"
    if head is None or len(staged.boxes) != len(head.levels):
        yield "`staged` needs one branch for each level of `head`"
        return
    for branch, level in zip(staged.boxes, head.levels, strict=True):
        yield from _branch_faults(staged.scores, branch, level.box, level.extra)
    if staged.prototypes:
        yield from _branch_faults(staged.scores, staged.prototypes, head.prototypes)


def _branch_faults(scores: Network, branch: Branch, main: str | None, other: str | None = None) -> Iterator[str]:
    """A task asks only for `main`, so a branch with any other output would leave that blank."""
    if {*branch.network.shapes} not in ({main}, {main, other}):
        yield f"the branch of `staged` that reads {branch.features} gives the wrong outputs"
    features, (_, _, rows, columns) = scores.shapes.get(branch.features, ()), branch.network.outputs[0].shape
    if not _is_map(features) or rows % features[2] or rows * features[3] != columns * features[2]:
        yield f"`staged` has no features {branch.features} that fit the branch of {main}"


def _is_map(shape: tuple[int, ...]) -> bool:
    return len(shape) == 4 and shape[0] == 1
