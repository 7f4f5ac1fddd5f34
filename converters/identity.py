"""Which model a bundle came from. Names cannot tell: every training run writes a `best.pt`."""

import hashlib
import os
from pathlib import Path
from typing import Any

from edge_sdk.bundle.reading import file_digest


def source_digest(model: Any) -> str:
    """The SHA-256 of a file, or of a live module's layers and weights."""
    if isinstance(model, str | os.PathLike):
        return file_digest(Path(model))
    digest = hashlib.sha256(" ".join(type(module).__name__ for module in model.modules()).encode())
    for name, value in model.state_dict().items():
        if hasattr(value, "dequantize"):  # a module's extra state need not be a tensor
            digest.update(name.encode() + value.detach().cpu().dequantize().float().numpy().tobytes())
    return digest.hexdigest()
