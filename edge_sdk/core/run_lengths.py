"""COCO's run-length code for masks: runs down each column in turn, starting with the background."""

import numpy as np

_FIRST_LETTER, _MORE, _SIGN, _DIGIT_BITS = 48, 0x20, 0x10, 5


def runs_of(part: np.ndarray, left: int, top: int, size: tuple[int, int]) -> list[int]:
    """For a mask of this height and width that is empty but for `part`."""
    column, row = np.nonzero(np.diff(part.T, axis=1, prepend=False, append=False))
    changes, count = np.unique((left + column) * size[0] + top + row, return_counts=True)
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
