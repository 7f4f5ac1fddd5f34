"""The index at the end of an MP4 file. OpenCV gives it one fixed frame rate, and writes none on a full disk."""

import mmap
import os
import re
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby, islice, pairwise
from typing import BinaryIO

from edge_sdk.media.containers import mp4_box_length

_PARENTS = (b"moov", b"trak", b"mdia", b"minf", b"stbl")
_TICKS_PER_S = 90_000
# An MPEG-4 frame begins with a start code. A key frame has the header of its group before that.
_FRAME_START = re.compile(rb"\x00\x00\x01(?:(\xb3)...\x00\x00\x01)?\xb6", re.DOTALL)
_INDEX_BYTES_PER_FRAME = 16  # at most: its size, its duration and, for a key frame, its number

# From the content of a box, its new content, or None to drop it.
_Edits = Mapping[bytes, Callable[[bytes], bytes | None]]


def read_index(file: BinaryIO) -> bytes | None:
    """The index, if it is whole. The file is left at its start."""
    size = file.seek(0, os.SEEK_END)
    start, length = _find(file, b"moov")
    if not length or start + length > size:
        return None
    index = file.read(length)
    file.seek(start)
    return index


def count_frames(index: bytes) -> int:
    return struct.unpack_from(">I", index, index.index(b"stsz") + 12)[0]


def with_times(index: bytes, times_s: Sequence[float]) -> bytes:
    """The index, with each frame shown from its time. The last lasts until a further time."""
    times_s = times_s[: count_frames(index) + 1]
    length_s = times_s[-1] - times_s[0]
    rate = min(_TICKS_PER_S, int((1 << 31) / (length_s + 1)))  # durations have 32 bits
    ticks = [round((time_s - times_s[0]) * rate) for time_s in times_s]
    durations = [max(1, end - start) for start, end in pairwise(ticks)]
    runs = [(len(list(run)), duration) for duration, run in groupby(durations)]

    def header(fields: bytes) -> Callable[[bytes], bytes]:
        """The fields follow a version and two dates. Version 1 has 64 bits for the dates and the duration."""
        return lambda old: b"\0" + old[1:4] + bytes(8) + fields + old[len(fields) + (24 if old[0] else 12) :]

    length = struct.pack(">I", sum(durations))
    timed = header(struct.pack(">I", rate) + length)
    track = header(struct.pack(">II", 1, 0) + length)
    edits = {b"mvhd": timed, b"mdhd": timed, b"tkhd": track, b"edts": lambda _: None, b"stts": lambda _: _table(runs)}
    return _edited(index, edits)


def rescue(file: BinaryIO, index: bytes, times_s: Sequence[float]) -> int:
    """Make a file that broke off playable, and count its frames. `index` is that of another video of the same size.

    The last frames give way to the index, so that no more space is needed.
    """
    header, _ = _find(file, b"mdat")
    room = file.seek(0, os.SEEK_END) - len(index)
    if room <= 0:
        return 0
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        found = [(match.start(), bool(match[1])) for match in islice(_FRAME_START.finditer(data, header), len(times_s))]
    found = [frame for count, frame in enumerate(found) if frame[0] + _INDEX_BYTES_PER_FRAME * count <= room]
    if len(found) < 2:
        return 0
    starts, count = [start for start, _ in found], len(found) - 1  # the last only marks the end of the one before
    edits: _Edits = {
        b"stsz": lambda _: bytes(4) + _table([(end - start,) for start, end in pairwise(starts)]),
        b"stss": lambda _: _table([(number,) for number, (_, key) in enumerate(found[:count], 1) if key]),
        b"stsc": lambda _: _table([(1, count, 1)]),
        b"stco": lambda _: _table([(starts[0],)]),
    }
    file.seek(starts[-1])
    file.write(with_times(_edited(index, edits), times_s))
    file.truncate()
    file.seek(starts[0] - 16)  # FFmpeg leaves room for a length of 64 bits
    file.write(struct.pack(">I4sQ", 1, b"mdat", starts[-1] - starts[0] + 16))
    return count


def _find(file: BinaryIO, name: bytes) -> tuple[int, int]:
    """The start and length of an outermost box, where the file is left. The length is 0 if it is unknown."""
    start = 0
    while True:
        file.seek(start)
        head = file.read(16)
        length = mp4_box_length(head)
        if head[4:8] == name or not length:
            return file.seek(start), length
        start += length


def _boxes(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    while data:
        length = mp4_box_length(data)
        yield data[4:8], data[8:length]
        data = data[length:]


def _edited(data: bytes, edits: _Edits) -> bytes:
    parts = []
    for name, old in _boxes(data):
        new = _edited(old, edits) if name in _PARENTS else edits.get(name, bytes)(old)
        if new is not None:
            parts.append(struct.pack(">I4s", 8 + len(new), name) + new)
    return b"".join(parts)


def _table(rows: Sequence[tuple[int, ...]]) -> bytes:
    return struct.pack(">II", 0, len(rows)) + b"".join(struct.pack(f">{len(row)}I", *row) for row in rows)
