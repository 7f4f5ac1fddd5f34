"""Damage to text, as a bad cable or two writers cause it, and to JSON, as a careless edit does."""

from copy import deepcopy

_JUNK = ["", "", "\0", "\r", "\n", " ", "/", "-", ".", "0", "9" * 5000, "\u0663", "\ufffd", "mW", "-2147483648"]
_VALUES = [None, 0, 1, 3, 64, -1, 10**12, 0.5, True, "", "box8", "model.bin", "nhwc", "nchw", "litert", [], {}, [1]]


def mangled(text, chance):
    """Up to three stretches are replaced, by junk or by another part of the text."""
    for _ in range(chance.randint(1, 3)):
        start = chance.randint(0, len(text))
        insert = chance.choice([*_JUNK, text[chance.randint(0, len(text)) :]])
        text = text[:start] + insert + text[start + chance.choice([0, 0, 1, 3, 20, 80]) :]
    return text


def with_a_mangled_value(document, key, chance):
    """A copy in which `key`, or something inside it, is replaced or removed."""
    parent = document = deepcopy(document)
    while isinstance(parent[key], dict | list) and parent[key] and chance.random() < 0.9:
        parent = parent[key]
        key = chance.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
    if chance.random() < 0.1:
        del parent[key]
    else:
        parent[key] = chance.choice(_VALUES)
    return document
