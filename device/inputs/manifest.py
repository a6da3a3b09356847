"""A table that lists images, a row each: whose it is, which trait it shows, and where it lies."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path

from device.errors import DoorvaultError
from device.files import read_text
from device.inputs.table import LIMIT_MB, parse_table

MOST_ROWS = 250_000
TRAITS = ("finger", "finger2", "face", "iris", "palm", "vein", "periocular", "gait", "activity")


@dataclass(frozen=True)
class Entry:
    """One row of a table of images: a file, and the trait that it shows."""

    trait: str
    file: Path
    fault: str | None
    """What is wrong with the row, if anything. It fails only the person or visit that the row belongs to."""


def read_manifest(path: Path, key: str) -> dict[str, list[Entry]]:
    """Rows grouped by the column `key`, in the file's order. A group is spelled as in its first row."""
    groups: dict[str, list[Entry]] = {}
    spellings: dict[str, str] = {}
    for row in parse_table(read_text(path, LIMIT_MB), str(path), (key, "trait", "file"), MOST_ROWS).rows():
        label = " ".join(unicodedata.normalize("NFC", row[key]).split())
        if not label:
            raise DoorvaultError(f"{path}, line {row.line}: the {key} is empty")
        trait = "".join(unicodedata.normalize("NFKC", row["trait"]).casefold().split())
        fault = None
        if row.fault:
            fault = f"line {row.line}: {row.fault}"
        elif trait not in TRAITS:
            fault = f"line {row.line}: {row['trait'][:40]!r} is not a trait; use one of {', '.join(TRAITS)}"
        elif not row["file"]:
            fault = f"line {row.line}: the file is not named"
        entry = Entry(trait, path.parent / row["file"].replace("\\", "/"), fault)
        groups.setdefault(spellings.setdefault(label.casefold(), label), []).append(entry)
    if not groups:
        raise DoorvaultError(f"{path}: there are no rows under the header")
    return groups
