"""Finds the field that a refusal is about, and puts a validator's complaint in plain words."""

import re
from collections.abc import Collection

from pydantic import ValidationError

from device.errors import Conflict, DoorvaultError

COMPLAINTS = {
    "missing": "this must be filled in",
    "float_parsing": "give a number, such as 5",
    "finite_number": "give a number, such as 5",
    "int_parsing": "give a whole number",
    "int_from_float": "give a whole number",
    "greater_than": "give a number above {gt:g}",
    "greater_than_equal": "give a number of at least {ge:g}",
    "less_than": "give a number below {lt:g}",
    "less_than_equal": "give a number of at most {le:g}",
    "string_too_long": "use at most {max_length} characters",
    "too_long": "choose at most {max_length}",
    "literal_error": "choose one from the list",
    "extra_forbidden": "this form is out of date; load the page again",
}
SUBJECTS = {
    "present password": ("password",),
    "passphrases differ": ("passphrase_again",),
    "passphrase": ("passphrase",),
    "password": ("new_password", "password"),
    "has a PIN, which": ("pin",),
    "member number": ("member",),
    r"\bPIN\b": ("new_pin", "pin"),
    r"\bfob|\bcard\b|this number": ("number", "card"),
    r"\bURL\b": ("url",),
    "held open for": ("minutes",),
    r"\buses\b": ("uses",),
    "end date|would end|last day|too far ahead": ("ends", "expires"),
    "holiday, called|holidays$|is not a date": ("dates",),
    "called|a name |already a visitor|be renamed|has already joined": ("new_name", "name"),
    r"hours|a\.?m\b|same time|weekly grid": ("hours",),
}
"""The service's messages name no field. The first of these patterns that fits, and whose field the form has, tells."""


class Invalid(DoorvaultError):
    """A field has the wrong form. The message is the validator's, for programs; `complaint` is for people."""

    def __init__(self, error: ValidationError, nested: bool = False) -> None:
        first = error.errors()[0]
        place = [str(part) for part in first["loc"][-1 if nested else 0 :]]
        super().__init__(f"{'.'.join(place)[:60] or 'the body'}: {first['msg']}")
        self.field = place[0] if place else None
        self.complaint = COMPLAINTS.get(first["type"], "this is not filled in rightly").format(**first.get("ctx", {}))


def complaint(error: DoorvaultError) -> str:
    return error.complaint if isinstance(error, Invalid) else str(error)


def field_at_fault(error: DoorvaultError, fields: Collection[str]) -> str | None:
    """None if the refusal is about the whole form."""
    if isinstance(error, Invalid):
        return error.field
    if isinstance(error, Conflict):
        return None
    named = (name for pattern, names in SUBJECTS.items() if re.search(pattern, str(error)) for name in names)
    return next((name for name in named if name in fields), None)
