import msgspec
import numpy as np

from edge_sdk.benchmarking.android.correctness import VALUES_PER_OUTPUT, as_detections
from edge_sdk.benchmarking.android.harness import stage
from edge_sdk.benchmarking.android.protocol import Box, Check
from edge_sdk.benchmarking.plan import Plan
from edge_sdk.bundle.reading import open_bundle
from edge_sdk.media.images import find_images, read_image


def write_clusters(sys, clusters):
    """A sysfs tree with one cpufreq policy for each (cores, MHz)."""
    first = 0
    for cores, megahertz in clusters:
        policy = sys / "devices/system/cpu/cpufreq" / f"policy{first}"
        policy.mkdir(parents=True)
        (policy / "related_cpus").write_text(" ".join(map(str, range(first, first + cores))) + " \n")
        (policy / "cpuinfo_max_freq").write_text(f"{megahertz * 1000}\n")
        (policy / "scaling_cur_freq").write_text(f"{megahertz * 500}\n")
        first += cores


def photos(dataset, count):
    return [read_image(file) for file in find_images(dataset / "images" / "val")[:count]]


def detect_request(folder, bundle, frames, **plan):
    inbox = stage(folder, [open_bundle(bundle)], frames, Plan(**{"threads": 1, **plan}))
    return {"call": "detect", "path": inbox / "job-0.json"}


def detections_of(boxes):
    return as_detections(msgspec.convert(boxes, list[Box]))


def check_of(found, outputs):
    """What a phone that computed these would report."""
    return Check(
        time_s=0,
        detections=[Box(*row) for row in zip(found.xyxy, found.confidence, found.class_id, strict=True)],
        outputs={name: x.ravel()[:: x.size // VALUES_PER_OUTPUT | 1] for name, x in outputs.items()},
    )


def assert_same(found, expected, pixels, score):
    """Box for box. Near-equal scores may swap places, so each box is paired with its nearest."""
    assert len(found) == len(expected)
    for index in range(len(expected)):
        distance = np.abs(found.xyxy - expected.xyxy[index]).max(axis=1)
        distance[found.class_id != expected.class_id[index]] = np.inf
        twins = (distance <= pixels) & (np.abs(found.confidence - expected.confidence[index]) <= score)
        assert twins.any(), (expected[index : index + 1], distance.min())
