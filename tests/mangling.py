"""Damage to a program's output, as a bad cable or two writers cause it."""

_JUNK = ["", "", "\0", "\r", "\n", " ", "/", "-", ".", "0", "9" * 5000, "\u0663", "\ufffd", "mW", "-2147483648"]


def mangled(text, chance):
    """Up to three stretches are replaced, by junk or by another part of the text."""
    for _ in range(chance.randint(1, 3)):
        start = chance.randint(0, len(text))
        insert = chance.choice([*_JUNK, text[chance.randint(0, len(text)) :]])
        text = text[:start] + insert + text[start + chance.choice([0, 0, 1, 3, 20, 80]) :]
    return text
