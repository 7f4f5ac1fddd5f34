import pickle
import tracemalloc

import numpy as np
import pytest
import torch
from faster_coco_eval.core import mask as coco_mask
from torch.nn.functional import interpolate

from edge_sdk import EdgeError
from edge_sdk.core.letterbox import Input, fit
from edge_sdk.core.run_lengths import compress, runs_of
from edge_sdk.tasks import Limits
from tests.tasks.heads import CANVAS, NAMES, task_and_outputs

SPEC = Input(*CANVAS, True, 32)


def in_frame(task, outputs, size, limits=None):
    geometry = fit(*size, SPEC)
    return task.to_frame(task.decode(outputs, (limits or Limits())._replace(frame_pixel=geometry.scale)), geometry)


def frame_sizes(seed):
    return np.random.default_rng(seed).integers(20, 500, 2).tolist()


@pytest.mark.parametrize("seed", range(12))
def test_masks_equal_those_of_scaling_whole_maps_up(seed):
    (task, outputs), size = task_and_outputs("segment", seed, bool(seed % 2)), frame_sizes(seed)
    found, place = in_frame(task, outputs, size), fit(*size, SPEC)
    logits = np.einsum("nc,chw->nhw", found.lazy_masks.coefficients, outputs["prototypes"][0])
    canvas = interpolate(torch.tensor(logits)[None], [8 * side for side in CANVAS], mode="bilinear")
    content = canvas[..., 8 * place.top :, 8 * place.left :][..., : 8 * place.scaled[0], : 8 * place.scaled[1]]
    expected = interpolate(content, size, mode="bilinear")[0].numpy() > 0
    rows, columns = np.indices(size)
    for mask, (x1, y1, x2, y2) in zip(expected, found.xyxy, strict=True):
        mask &= (columns >= x1) & (columns < x2) & (rows >= y1) & (rows < y2)
    assert found.mask.dtype == bool and expected.any() and (found.mask != expected).sum() <= 0.003 * expected.sum()
    for index, (x1, y1, x2, y2) in enumerate(np.ceil(found.xyxy).astype(int)):
        assert np.array_equal(found.box_mask(index), found.mask[index, y1:y2, x1:x2])


@pytest.mark.parametrize("seed", range(30))
def test_masks_read_only_the_prototypes_that_were_asked_for(seed):
    (task, outputs), size = (
        task_and_outputs("segment", seed),
        [side // (1 + seed % 2 * 19) for side in frame_sizes(seed)],
    )
    outputs["box"] /= 3
    expected = in_frame(task, outputs, size, Limits(max_det=2)).mask
    spoilt = []

    def fill(name, wanted):
        if name == "prototypes":
            outputs[name][..., ~wanted] = np.nan
            spoilt.append((~wanted).mean())

    outputs.fill = fill
    assert np.array_equal(in_frame(task, outputs, size, Limits(max_det=2)).mask, expected) and (
        seed % 2 or spoilt[0] > 0.5
    )


def test_masks_follow_their_boxes_through_selection_pickling_and_edits():
    found = in_frame(*task_and_outputs("segment"), (200, 300))
    picked, copy = found[np.array([2, 0])], pickle.loads(pickle.dumps(found))
    found.xyxy[:] = 0
    assert np.array_equal(picked.mask, found.mask[[2, 0]]) and np.array_equal(copy.mask, found.mask)
    assert np.array_equal([one.mask for one in found], found.mask)
    assert picked.mask.any(axis=(1, 2)).all() and found[:0].mask.shape == (0, 200, 300)


def test_with_nothing_found_there_are_no_masks_and_no_prototypes_are_kept():
    found = in_frame(*task_and_outputs("segment"), (200, 300), Limits(conf=1))
    assert found.mask.shape == (0, 200, 300) and found.lazy_masks.prototypes.size == 0


def test_other_results_have_no_masks():
    found = in_frame(*task_and_outputs("pose"), (200, 300))
    assert found.mask is None and found.corners is None
    with pytest.raises(EdgeError, match="no masks"):
        found.box_mask(0)


def test_a_hundred_masks_on_a_4k_frame_take_little_memory_until_the_whole_array_is_read():
    task, outputs = task_and_outputs("segment")
    frame = np.zeros((2160, 3840, 3), np.uint8)
    tracemalloc.start()
    found = in_frame(task, outputs, frame.shape[:2], Limits(0.001, 1, 100))
    covered = sum(found.box_mask(index).sum() for index in range(len(found)))
    task.draw(frame, found[:10], NAMES), task.to_json(found[:10], NAMES)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(found) == 100 and covered > 2e7 and peak < 100e6


@pytest.mark.parametrize("seed", range(20))
def test_run_lengths_are_cocos(seed):
    random = np.random.default_rng(seed)
    size = random.integers(1, 200, 2).tolist()
    top, left = (0, 0) if seed % 2 else random.integers(0, size).tolist()
    mask = np.zeros(size, bool)
    mask[top:, left:] = random.random(mask[top:, left:].shape) < (0, 0.01, 0.5, 0.99, 1)[seed % 5]
    expected = coco_mask.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()
    assert compress(runs_of(mask[top:, left:], left, top, size)) == expected


def test_json_holds_each_mask():
    task, outputs = task_and_outputs("segment")
    found = in_frame(task, outputs, (200, 300))
    stored = [coco_mask.decode(row["mask"]) for row in task.to_json(found, NAMES)["detections"]]
    assert found.mask.any() and np.array_equal(stored, found.mask)
