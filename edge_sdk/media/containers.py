"""What a video file's outer structure tells: that it is one, and whether all of it is there.

The count of frames in a header cannot tell: it may follow from a longer sound track, or include trimmed frames.
"""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

VIDEO_SUFFIXES = frozenset({
    ".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".asf", ".flv", ".3gp", ".ogv",
    ".ts", ".mts", ".m2ts", ".h264", ".h265", ".hevc", ".mjpeg", ".mjpg", ".mxf", ".vob", ".y4m",
})  # fmt: skip
_PICTURE_BRANDS = (b"avif", b"avis", b"heic", b"heix", b"mif1", b"msf1", b"crx ")  # these share MP4's structure
_MP4_BOXES = (b"ftyp", b"styp", b"moov", b"moof", b"mdat", b"sidx", b"free", b"skip", b"wide", b"uuid", b"meta")
_ASF_HEADER, _ASF_DATA = b"\x30\x26\xb2\x75", b"\x36\x26\xb2\x75"
_JPEG_START, _JPEG_END = b"\xff\xd8\xff", b"\xff\xd9"
_EBML_HEADER, _SEGMENT, _CLUSTER = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"
_MATROSKA_NAMES = (
    *(_EBML_HEADER, _SEGMENT, _CLUSTER),
    *map(bytes.fromhex, ("114d9b74", "1549a966", "1654ae6b", "1254c367", "1c53bb6b")),  # a segment's tables
    *map(bytes.fromhex, ("e7", "a3", "a0", "ec", "bf")),  # a cluster's time and blocks, padding and checksums
)
_HEAD_BYTES = 600  # holds an Ogg page's table, or three packets of a transport stream

# From the first bytes of one of a file's parts, its length. Zero where nothing more can be told.
_Measure = Callable[[bytes], int]


def is_video(path: Path) -> bool:
    if path.suffix.lower() in VIDEO_SUFFIXES:
        return True
    if not (path.is_file() and os.access(path, os.R_OK)):  # a pipe can be read only once
        return False
    with path.open("rb") as file:
        return _measure_for(file.read(_HEAD_BYTES)) is not None


def is_cut_short(path: Path) -> bool:
    """Whether the file ends within one of its parts. A bare stream, such as .h264, has none."""
    with path.open("rb") as file:
        head, size = file.read(_HEAD_BYTES), file.seek(0, os.SEEK_END)
        if packet := _transport_packet(head):
            return size % packet != 0
        if head.startswith(_JPEG_START):
            file.seek(max(0, size - _HEAD_BYTES))
            tail = file.read()
            return tail.rfind(_JPEG_END) <= tail.rfind(_JPEG_START)
        return _walk(file, _measure_for(head)) > size


def has_hole(path: Path) -> bool:
    """Whether the parts within an AVI or Matroska file break off. FFmpeg then skips ahead without a failure."""
    with path.open("rb") as file:
        measure = _measure_for(file.read(_HEAD_BYTES))
        inner = {_riff_chunk: _inner_riff_chunk, _matroska_element: _inner_matroska_element}
        return measure in inner and _walk(file, inner[measure]) < _walk(file, measure)


def ends_blank(path: Path) -> bool:
    """As does a download that was given its full size beforehand, and never finished."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 4096))
        return not any(file.read())


def mp4_box_length(head: bytes) -> int:
    length = int.from_bytes(head[:4], "big")
    return int.from_bytes(head[8:16], "big") if length == 1 else length


def _walk(file: BinaryIO, measure: _Measure | None) -> int:
    """Where the last part that can be followed ends."""
    size, position = file.seek(0, os.SEEK_END), 0
    while measure and position < size:
        file.seek(position)
        if not (length := measure(file.read(_HEAD_BYTES))):
            break
        position += length
    return position


def _measure_for(head: bytes) -> _Measure | None:
    if head[4:8] in _MP4_BOXES and head[8:12] not in _PICTURE_BRANDS:
        return lambda box: mp4_box_length(box) if box[4:8] in _MP4_BOXES else 0
    if head.startswith(b"RIFF") and head[8:12] == b"AVI ":
        has_length = head[4:8] not in (bytes(4), b"\xff" * 4)  # not if it went to a pipe, or its recorder was killed
        return _riff_chunk if has_length else _inner_riff_chunk
    if head.startswith(_EBML_HEADER):
        return _matroska_element
    if head.startswith(_ASF_HEADER):
        return lambda part: int.from_bytes(part[16:24], "little") if part[:4] in (_ASF_HEADER, _ASF_DATA) else 0
    if head.startswith(b"FLV\x01"):
        return _flv_tag
    if head.startswith(b"OggS"):
        return _ogg_page
    if packet := _transport_packet(head):
        return lambda _: packet
    return None


def _riff_chunk(head: bytes) -> int:
    return 8 + int.from_bytes(head[4:8], "little") if head.startswith(b"RIFF") else 0


def _inner_riff_chunk(head: bytes) -> int:
    if head.startswith((b"RIFF", b"LIST")):
        return 12
    length = int.from_bytes(head[4:8], "little")
    return 8 + length + length % 2 if re.fullmatch(rb"[\w ]{4}", head[:4]) else 0


def _matroska_element(head: bytes) -> int:
    return sum(_matroska_lengths(head)) if head.startswith(_MATROSKA_NAMES) else 0


def _inner_matroska_element(head: bytes) -> int:
    header, content = _matroska_lengths(head)
    return header if head.startswith((_SEGMENT, _CLUSTER)) else header + content


def _matroska_lengths(head: bytes) -> tuple[int, int]:
    """Of an element's header and its content. Its name and length each tell their size by their leading zero bits."""
    name_size = 9 - head[0].bit_length()
    if name_size > 4 or not any(head[name_size : name_size + 1]):
        return 0, 0
    length_size = 9 - head[name_size].bit_length()
    header, unknown = name_size + length_size, (1 << 7 * length_size) - 1
    length = int.from_bytes(head[name_size:header], "big") & unknown
    return header, 0 if length == unknown else length  # a live recording has lengths only further in


def _flv_tag(head: bytes) -> int:
    if head.startswith(b"FLV"):
        return 13
    return 15 + int.from_bytes(head[1:4], "big") if head[0] in (8, 9, 18) else 0


def _ogg_page(head: bytes) -> int:
    segments = int.from_bytes(head[26:27], "big")
    return 27 + segments + sum(head[27 : 27 + segments]) if head.startswith(b"OggS") else 0


def _transport_packet(head: bytes) -> int:
    """The size of an MPEG transport stream's packets. Camcorders put four more bytes before each."""
    return next((size for size in (188, 192) if head[size - 188 :: size][:3] == b"GGG" and head[:3] != b"GIF"), 0)
