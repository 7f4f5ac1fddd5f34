"""Files as users make and edit them, and edge-run's JSON as they read it."""

import hashlib
import json

import cv2
import numpy as np

from edge_sdk.core.results import Detections
from edge_sdk.demo.scenes import make_scene


def edit_manifest(bundle, edit, encoding="utf-8"):
    manifest = json.loads((bundle / "manifest.json").read_bytes())
    edit(manifest)
    (bundle / "manifest.json").write_text(json.dumps(manifest), encoding)


def forge_manifest(bundle, edit):
    """As another release might have written it: with a hash that matches."""
    edit_manifest(bundle, edit)
    digest = hashlib.sha256((bundle / "manifest.json").read_bytes()).hexdigest()
    (bundle / "manifest.sha256").write_text(f"{digest}  manifest.json\n")


def edit_names(bundle, names):
    (bundle / "names.json").write_text(json.dumps(names))


def write_video(file, frames, picture=None):
    scene = make_scene(0, (160, 256)).image if picture is None else picture
    writer = cv2.VideoWriter(str(file), cv2.VideoWriter.fourcc(*"mp4v"), 12, scene.shape[1::-1])
    for _ in range(frames):
        writer.write(scene)
    writer.release()
    return file


def detections_in(record):
    columns = ([box[key] for box in record["detections"]] for key in ("xyxy", "confidence", "class_id"))
    return Detections(*map(np.array, columns))
