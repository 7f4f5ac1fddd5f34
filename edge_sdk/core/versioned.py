"""Reading the JSON files that users keep between releases."""

from pathlib import Path
from typing import Annotated, TypeVar

import msgspec

from edge_sdk.core.errors import EdgeError

Content = TypeVar("Content")


class _Versioned(msgspec.Struct):
    format: Annotated[int, msgspec.Meta(ge=1)]


def parse_versioned(file: Path, content: bytes, schema: type[Content], newest: int, next_step: str) -> Content:
    """The version is read first, so that a newer file is called newer and not damaged."""
    try:
        text = content.decode("utf-8-sig")
        if (version := msgspec.json.decode(text, type=_Versioned).format) > newest:
            raise EdgeError(
                file, f"it has format {version}, and this release reads up to {newest}", "Upgrade Edge SDK."
            )
        return msgspec.json.decode(text, type=schema)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise EdgeError(file, f"it cannot be read ({error})", next_step) from error
