"""What a person may be called."""

import unicodedata

from device.errors import DoorvaultError

LONGEST = 120
JOINERS = "\u200c\u200d"
"""Invisible, but part of the spelling in Persian and the Indic scripts."""
UNMARKED = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "ŧ": "t", "æ": "ae", "œ": "oe", "þ": "th"}  # noqa: RUF001
    | dict.fromkeys("'`´‘’ʼʻ", "")  # noqa: RUF001
)
"""The letters that Unicode does not split into a base and an accent, and the forms of the apostrophe."""


def clean(name: str, what: str = "name") -> str:
    if len(name) > LONGEST:
        raise DoorvaultError(f"a {what} can have at most {LONGEST} characters")
    for character in name:
        if unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zl", "Zp") and character not in JOINERS:
            raise DoorvaultError(f"a {what} cannot hold the control character U+{ord(character):04X}")
    if not key(name):
        raise DoorvaultError(f"a {what} cannot be empty")
    return " ".join(unicodedata.normalize("NFC", name).split())


def key(name: str) -> str:
    """Equal for names that differ only in case, spacing or encoding (Unicode's canonical caseless match)."""
    folded = unicodedata.normalize("NFD", unicodedata.normalize("NFD", name).casefold())
    return " ".join(folded.translate(dict.fromkeys(map(ord, JOINERS))).split())


def bare(text: str) -> str:
    """The text without case, accents or apostrophes, for searching."""
    if text.isascii():
        return text.lower().replace("'", "").replace("`", "")
    split = unicodedata.normalize("NFKD", text.casefold().translate(UNMARKED))
    return "".join(c for c in split if not unicodedata.combining(c)).translate(UNMARKED)


def plain(text: str) -> str:
    """One line that a terminal cannot take for commands."""
    return "".join(c if c.isprintable() or c in JOINERS else ascii(c)[1:-1] for c in text)
