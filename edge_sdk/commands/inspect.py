"""edge-inspect"""

import argparse
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from edge_sdk.commands.common import add_json_option, print_json, print_table, run_command
from edge_sdk.core.errors import EdgeError
from edge_sdk.core.progress import say

if TYPE_CHECKING:
    from edge_sdk.core.letterbox import Input


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="edge-inspect", description="Show a bundle's layers and verification.")
    parser.add_argument("bundle")
    parser.add_argument(
        "--slices", nargs=2, type=Path, metavar=("IMAGE", "PICTURE.png"), help="save IMAGE's Focus slices as a picture"
    )
    add_json_option(parser)
    return run_command(parser, _inspect, argv)


def _inspect(arguments: argparse.Namespace) -> None:
    import msgspec

    from edge_sdk.bundle.reading import open_bundle
    from edge_sdk.bundle.summary import summarise

    bundle = open_bundle(arguments.bundle)
    manifest = bundle.manifest
    if arguments.slices:
        _save_slices(arguments.slices[0], arguments.slices[1], manifest.input)
    ops = dict(Counter(layer.op for layer in manifest.layers).most_common())
    if arguments.json:
        print_json(
            {
                **msgspec.to_builtins(manifest),
                "ops": ops,
                "int8_share": manifest.int8_share,
                "size_bytes": bundle.size_bytes,
            }
        )
        return
    weighted = [layer for layer in manifest.layers if layer.macs]
    print_table(
        ("Module", "Op", "Precision", "MMACs"),
        ((each.module, each.op, each.precision, f"{each.macs / 1e6:.1f}") for each in weighted),
    )
    counts: Counter[tuple[str, str]] = Counter((layer.op, layer.precision) for layer in manifest.layers)
    precisions = ("fp32", "fp16", "int8")
    print_table(("Op", *precisions), ((op, *(counts[op, precision] or "" for precision in precisions)) for op in ops))
    print(summarise(bundle))
    print(f"{'Tools':<10}{', '.join(f'{name} {version}' for name, version in manifest.tools.items())}")


def _save_slices(image: Path, picture: Path, spec: "Input") -> None:
    from edge_sdk.core.letterbox import letterbox
    from edge_sdk.media.focus_picture import save_focus_picture
    from edge_sdk.media.images import as_bgr, read_image

    if picture.exists() and picture.samefile(image):
        raise EdgeError(picture, "this would overwrite the source image", "Give the picture another name.")
    save_focus_picture(as_bgr(letterbox(read_image(image), spec)[0]), picture)
    say(f"Saved {picture}")
