"""Reading a manifest."""

import hashlib
import json
from pathlib import Path

from edge_sdk.bundle.manifest import FORMAT_VERSION, Manifest
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.versioned import read_versioned

MANIFEST_NAME = "manifest.json"
_GUARDED_FIELDS = ("engine", "input", "head", "network", "stem", "staged", "files")
RESTORE = "Copy the bundle again, or make a new one with edge-convert."


def field_digests(text: str | bytes) -> dict[str, str]:
    """Of a manifest as written, so that they hold whatever fields a later release adds. Class names may be edited."""
    fields = json.loads(text)
    canonical = {name: json.dumps(fields.get(name), sort_keys=True).encode() for name in _GUARDED_FIELDS}
    return {name: hashlib.sha256(value).hexdigest()[:16] for name, value in canonical.items()}


def read_manifest(file: Path) -> Manifest:
    manifest = read_versioned(file, Manifest, FORMAT_VERSION, RESTORE)
    for name, digest in field_digests(file.read_bytes()).items():
        if manifest.digests.get(name) != digest:
            raise EdgeError(file, f"`{name}` was changed after conversion, and no longer describes the model", RESTORE)
    if manifest.head:
        level = manifest.head.levels[0]
        (scores,) = (output for output in manifest.network.outputs if output.name == level.classes)
        if (count := scores.shape[1] // level.predictions_per_cell) != len(manifest.names):
            raise EdgeError(file, f"there are {len(manifest.names)} names for {count} classes", "Give one for each.")
    return manifest
