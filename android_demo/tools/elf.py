"""Phones with 16 KB pages cannot load a library that is aligned for 4 KB, and Google Play refuses the app."""

import struct
from pathlib import Path

from edge_sdk.core.errors import EdgeError

PAGE_BYTES = 16384
_AARCH64, _LOADED_SEGMENT = 183, 1


def require_page_alignment(library: Path) -> None:
    elf = library.read_bytes()
    if struct.unpack_from("<H", elf, 18) != (_AARCH64,):  # the NPU's own code, which Android does not load
        return
    (table,), (entry_size, entries) = struct.unpack_from("<Q", elf, 32), struct.unpack_from("<HH", elf, 54)
    segments = [struct.unpack_from("<I44xQ", elf, table + index * entry_size) for index in range(entries)]
    alignment = min(alignment for kind, alignment in segments if kind == _LOADED_SEGMENT)
    if alignment < PAGE_BYTES:
        cause = f"it is aligned for pages of {alignment // 1024} KB, and phones may have {PAGE_BYTES // 1024}"
        raise EdgeError(library.name, cause, "Choose a later version of it in gradle.properties.")
