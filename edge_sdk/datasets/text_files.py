"""Reading the text files that users write."""

import json
from pathlib import Path
from typing import Any

from edge_sdk.core.errors import EdgeError


def read_text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise EdgeError(file, "the file is not UTF-8 text", "Save it as UTF-8.") from error
    except OSError as error:
        raise EdgeError(file, f"the file cannot be read ({error.strerror})", "Check the path.") from error


def read_json(file: Path) -> Any:
    try:
        return json.loads(read_text(file))
    except (ValueError, RecursionError) as error:
        raise EdgeError(file, f"this is not valid JSON ({error})", "Correct it.") from error
