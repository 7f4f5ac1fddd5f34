"""The cases of manifest_cases.yaml as folders, written from docs/bundle-format.md and not by the converter."""

import hashlib
import json
import re
from pathlib import Path

import yaml

from tests.user_files import edit_manifest

TABLE = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
CASES = [(case, version) for case in TABLE["cases"] for version in case.get("formats", (1, 2))]
STORED = Path(__file__).with_name("stored_bundles")


def _saved(name, text, encoding="utf-8"):
    return lambda folder: (folder / name).write_bytes(text.encode(encoding))


def _without(name):
    return lambda folder: (folder / name).unlink()


_TYPED = '[\r\n\t"café",\r\n\t"dog"\r\n]'
_EDITED = "manifest.json: .*names are edited in names.json"
# What users do to the files of format 2, and the names that come out or a pattern for the refusal.
FILE_CASES = [
    *((_saved("names.json", _TYPED, each), ["café", "dog"]) for each in ("utf-8", "utf-8-sig", "utf-16")),
    (_saved("names.json", "[30, 50]"), ["30", "50"]),
    (_saved("names.json", _TYPED, "cp1252"), "names.json: .*as UTF-8"),
    *((_saved("names.json", text), "names.json: .*cannot be read") for text in ("", "cat\ndog\n", '["cat" "dog"]')),
    (_saved("names.json", '["cat"]'), "names.json: there are 1 names for 2 classes"),
    (_without("names.json"), "names.json: the bundle lacks"),
    (_without("manifest.sha256"), "manifest.sha256: the bundle lacks"),
    (_saved("manifest.sha256", ""), "no longer matches manifest.sha256"),
    (_saved("manifest.json", '{"format": 2, "names": ["a'), _EDITED),
    (lambda folder: edit_manifest(folder, lambda manifest: manifest.update(names=["a", "b"])), _EDITED),
    (lambda folder: edit_manifest(folder, lambda manifest: manifest["head"].update(nms=False)), _EDITED),
    (lambda folder: edit_manifest(folder, lambda manifest: manifest.update(task="depth")), _EDITED),
]


def write_case(folder, case, version):
    """Its model files are empty: a verdict needs no engine."""
    folder.mkdir()
    for name in TABLE["files"]:
        (folder / name).touch()
    files = dict.fromkeys(TABLE["files"], hashlib.sha256().hexdigest())
    manifest = _unshared(TABLE["good"] | {"format": version, "files": files})
    if version == 1:
        del manifest["task"]
    # A whole field is set before anything inside it.
    for path, value in sorted(case.get("set", {}).items(), key=lambda edit: edit[0].count(".")):
        parent, key = _find(manifest, path)
        parent[key] = _unshared(value)
    for path in case.get("drop", ()):
        parent, key = _find(manifest, path)
        del parent[key]
    if version > 1 and "names" in manifest:
        (folder / "names.json").write_text(json.dumps(manifest.pop("names")))
    content = json.dumps(manifest).encode()
    (folder / "manifest.json").write_bytes(content)
    if version > 1:
        (folder / "manifest.sha256").write_text(f"{hashlib.sha256(content).hexdigest()}  manifest.json\n")
    return folder


def is_verdict(case, refusal_pattern, answer):
    """`answer` is the text of a refusal, or the list of names."""
    if refusal_pattern is None:
        return answer == case.get("set", {}).get("names", TABLE["good"]["names"])
    return isinstance(answer, str) and re.search(refusal_pattern, answer)


def _unshared(value):
    return json.loads(json.dumps(value))


def _find(parent, path):
    *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
    for step in steps:
        parent = parent[step]
    return parent, last
