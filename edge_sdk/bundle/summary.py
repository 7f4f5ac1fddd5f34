"""A bundle in a few lines."""

from edge_sdk.bundle.manifest import Accuracy, Manifest, Verification
from edge_sdk.bundle.reading import Bundle

_CLEAR_GAIN = 1.05


def summarise(bundle: Bundle) -> str:
    manifest, spec = bundle.manifest, bundle.manifest.input
    size = f"{spec.height}x{spec.width}" if spec.fixed else f"up to {spec.height}x{spec.width}, fitted to each frame"
    rows = {
        "Bundle": f"{bundle.path} ({manifest.target}, {manifest.precision}, {_sizes(bundle)})",
        "Model": f"{manifest.source}: input {size}; {manifest.task.describe(len(manifest.names))}",
        "In int8": f"{manifest.int8_share:.0%} of the convolution arithmetic",
        **(_verification_rows(manifest, manifest.verification) if manifest.verification else {}),
    }
    remarks = [*(("Assumed", text) for text in manifest.assumptions), *(("Note", text) for text in manifest.notes)]
    return "\n".join(f"{label:<10}{text}" for label, text in (*rows.items(), *remarks))


def _sizes(bundle: Bundle) -> str:
    folder, network = (f"{size / 1e6:.1f} MB" for size in (bundle.folder_bytes, bundle.size_bytes))
    return folder if folder == network else f"{folder}, of which the whole network is {network}"


def _verification_rows(manifest: Manifest, found: Verification) -> dict[str, str]:
    shapes = " and ".join(dict.fromkeys(f"{check.height}x{check.width}" for check in found.checks))
    rows = {
        "Verified": f"at {shapes}, relative error {max(check.error for check in found.checks):.2g} against the source"
    }
    if points := [check.points for check in found.checks if check.points is not None]:
        rows["Verified"] += f"; decoded results within {max(points):.2f} points"
    if found.agreement is not None:
        rows["Agreement"] = f"{found.agreement:.1%} of the float model's results on held-out images"
    if found.accuracy:
        rows["Loss"] = _loss(found.accuracy, manifest.task.unit)
    over_source = found.source_latency_ms / found.latency_ms
    rows["Speed"] = f"{found.latency_ms:.1f} ms on the converting {found.machine} CPU, {over_source:.1f}x the source"
    if manifest.precision == "int8":
        gain = found.float_latency_ms / found.latency_ms
        rows["Speed"] += f", {gain:.2f}x float in the same engine"
        if gain < _CLEAR_GAIN:
            rows["Speed"] += ". Here int8 saves only space; time it on your device with edge-bench"
    return rows


def _loss(accuracy: Accuracy, unit: str) -> str:
    if accuracy.measured:
        method = f"{accuracy.drop:.2f} measured on {accuracy.images} labelled images"
        method += "" if accuracy.float_map is None else f", where float scores {accuracy.float_map:.1f}"
    else:
        generated = f" and {accuracy.generated_images} generated" if accuracy.generated_images else ""
        method = f"an estimate of {accuracy.drop:.2f} from {accuracy.images} unlabelled{generated} images"
    amount = "{:.1f} to {:.1f}".format(*accuracy.range) if accuracy.range else f"{accuracy.drop:.2f}"
    return (
        f"{amount} {unit}{' on a test of 100 images' * bool(accuracy.range)}: {method} (budget {accuracy.max_drop:g})"
    )
