"""COCO's run-length code for masks: runs down each column in turn, starting with the background."""

import numpy as np

_FIRST_LETTER, _MORE, _SIGN, _DIGIT_BITS = 48, 0x20, 0x10, 5


def changes_of(part: np.ndarray, left: int, top: int, height: int) -> np.ndarray:
    """Where the runs of each column of `part` begin and end, in a picture of this height."""
    columns = np.zeros((part.shape[1], part.shape[0] + 2), bool)
    columns[:, 1:-1] = part.T
    column, row = np.divmod(np.flatnonzero(columns[:, 1:] != columns[:, :-1]), part.shape[0] + 1)
    return (left + column) * height + top + row


def runs_of(part: np.ndarray, left: int, top: int, size: tuple[int, int]) -> list[int]:
    """For a mask of this height and width that is empty but for `part`."""
    changes, count = np.unique(changes_of(part, left, top, size[0]), return_counts=True)
    # A run that reaches the foot of one column may go on at the head of the next.
    total = size[0] * size[1]
    return np.diff(changes[(count == 1) & (changes < total)], prepend=0, append=total).tolist()


def compress(runs: list[int]) -> str:
    """From the fourth on, a run is stored as its difference from the last of its colour, in signed 5-bit digits."""
    letters = bytearray()
    for index, run in enumerate(runs):
        rest, more = run - runs[index - 2] if index > 2 else run, True
        while more:
            rest, digit = divmod(rest, 1 << _DIGIT_BITS)
            more = rest != (-1 if digit & _SIGN else 0)
            letters.append(_FIRST_LETTER + digit + _MORE * more)
    return letters.decode()


def decompress(text: str) -> list[int]:
    runs: list[int] = []
    value = shift = 0
    for letter in text:
        code = ord(letter) - _FIRST_LETTER
        if not 0 <= code < 2 * _MORE or shift > 60:
            raise ValueError(f"{letter!r} has no place in a run-length code")
        value, shift = value | code % _MORE << shift, shift + _DIGIT_BITS
        if not code & _MORE:
            value -= bool(code & _SIGN) << shift
            runs.append(value + runs[-2] if len(runs) > 2 else value)
            value = shift = 0
    if shift:
        raise ValueError("the run-length code is cut short")
    return runs
