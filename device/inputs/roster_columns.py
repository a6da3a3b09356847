"""Settles what each column of a roster means: as the user has said, or else by its header."""

import re
from collections.abc import Collection, Mapping, Sequence

from device.errors import DoorvaultError
from device.inputs.access_columns import ACTIVE_WORDS, INACTIVE_WORDS
from device.inputs.table import column_key
from device.schema.roster import IGNORE

OWN_NAMES = ("member", "name", "groups", "starts", "ends", "suspended", "fob")
"""A header that is exactly one of these comes before any of the usual headers."""
MEANINGS = (*OWN_NAMES, "active", "first-name", "last-name")
"""What a column can be mapped to. `active` is the opposite of `suspended`."""
RIVALS = {
    "active": ("suspended",),
    "suspended": ("active",),
    "name": ("first-name", "last-name"),
    "first-name": ("name",),
    "last-name": ("name",),
}
"""The other meanings that give the same field of a person."""

_NUMBER = "(number|num|no|nr|id|#)"
USUAL_HEADERS = (
    ("member", rf"(member(ship)?|employee|staff|student|resident) ?{_NUMBER}"),
    ("member", "id"),
    ("first-name", "(first|given|fore) ?names?"),
    ("last-name", "(last|family|sur) ?name"),
    ("name", "(full|member|employee) ?name"),
    ("groups", "(access )?groups?"),
    ("starts", "first ?day|start( ?date)?|valid ?from"),
    ("ends", r"last ?day|(valid|paid) ?(until|to)|(membership )?(ends?|expiry|expires|expiration)( ?(date|on))?"),
    ("active", "(is )?active"),
    ("fob", rf"((key ?)?fobs?|rfid( tag)?)( ?{_NUMBER}s?)?( ?\d)?"),
)
"""An earlier entry comes before a later one. "No." and "Card number" are left out: they often mean other things."""
STATUS_HEADER = re.compile("(member(ship)? )?status")

Places = dict[str, list[int]]
"""For each meaning, the indexes of the columns that have it. Only `fob` can have several."""


def stated_columns(mapped: Mapping[str, str], ignored: Collection[str]) -> dict[str, str]:
    """Checks what the user has said of the columns, and returns it as the `columns` of RosterChoices."""
    columns = {column_key(name): column_key(meaning).replace(" ", "-") for name, meaning in mapped.items()}
    for name, meaning in columns.items():
        if meaning not in (*MEANINGS, IGNORE):
            raise DoorvaultError(f"a column cannot be mapped to {meaning[:60]!r}; use one of {', '.join(MEANINGS)}")
        if name in map(column_key, ignored):
            raise DoorvaultError(f"the column {name[:60]!r} is both mapped and ignored; choose one")
    return columns | dict.fromkeys(map(column_key, ignored), IGNORE)


def likely_meanings(keys: Sequence[str], chosen: Mapping[str, str]) -> set[str]:
    """The meanings that these lower-case headers could have. It tells a header from a title or a row."""
    return {chosen.get(key) or (key if key in OWN_NAMES else _usual(key)[1]) for key in keys} - {"", IGNORE}


def names_people(meanings: Collection[str]) -> bool:
    return "member" in meanings and ("name" in meanings or ("first-name" in meanings and "last-name" in meanings))


def place_columns(
    source: str, header: Sequence[str], rows: Sequence[Sequence[str]], chosen: Mapping[str, str]
) -> Places:
    keys, places = list(map(column_key, header)), Places()

    def holder(meaning: str) -> int | None:
        given = (meaning, *RIVALS.get(meaning, ()))
        return next((places[one][0] for one in given if one in places and one != "fob"), None)

    for place, key in enumerate(keys):
        if (meaning := chosen.get(key, key if key in OWN_NAMES else IGNORE)) == IGNORE:
            continue
        if (other := holder(meaning)) is not None:
            if keys[other] == key:
                raise DoorvaultError(f"{source}: two columns are named {key}; remove or rename one")
            raise DoorvaultError(
                f"{source}: two columns, {header[other]!r} and {header[place]!r}, give {meaning}; ignore one"
            )
        places.setdefault(meaning, []).append(place)

    candidates: dict[tuple[int, str], list[int]] = {}
    for place, key in enumerate(keys):
        if key in chosen or key in OWN_NAMES:
            continue
        if STATUS_HEADER.fullmatch(key) and all(row[place].casefold() in ACTIVE_WORDS + INACTIVE_WORDS for row in rows):
            candidates.setdefault((len(USUAL_HEADERS), "active"), []).append(place)
        elif (usual := _usual(key))[1]:
            candidates.setdefault(usual, []).append(place)
    disputed = set[str]()  # Two columns, such as Expiry and Last day, have an equal claim. The user must choose.
    for (_, meaning), found in sorted(candidates.items()):
        if len(found) > 1 and meaning != "fob":
            disputed.add(meaning)
        elif holder(meaning) is None and meaning not in disputed:
            places.setdefault(meaning, []).extend(found)
    return places


def _usual(key: str) -> tuple[int, str]:
    """The rank and the meaning of a usual header. The meaning is empty for any other."""
    words = " ".join(re.findall(r"[^\W_]+|#", re.sub(r"\(.*\)$", "", key[:80])))
    matches = ((rank, meaning) for rank, (meaning, pattern) in enumerate(USUAL_HEADERS) if re.fullmatch(pattern, words))
    return next(matches, (0, ""))
