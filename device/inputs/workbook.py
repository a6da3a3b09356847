"""Turns the sheets of an Excel or OpenDocument workbook into CSV.

The work is done by a child process with limited memory, because a tiny file can describe a sheet of billions of cells.
"""

import csv
import io
import json
import resource
import subprocess
import sys
from datetime import time, timedelta

from device.errors import DoorvaultError

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
"""How .xlsx and .ods files begin, and how .xls files do."""
MEMORY_MB, SECONDS = 160, 60
EXACT_BELOW = 1e15
"""A spreadsheet keeps 15 digits of a number."""


def read_sheets(data: bytes, source: str) -> dict[str, str]:
    """The CSV of each sheet that is visible and not empty, by its name. A row keeps its number, as a line's."""
    try:
        command = [sys.executable, "-P", "-m", __name__]
        return dict(
            json.loads(subprocess.run(command, input=data, capture_output=True, check=True, timeout=SECONDS).stdout)
        )
    except subprocess.SubprocessError:
        raise DoorvaultError(
            f"{source}: this workbook is damaged, has a password or is too large; save the list as CSV"
        ) from None


def _convert() -> None:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_MB << 20, MEMORY_MB << 20))
    workbook, sheets = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read())), {}
    for about in workbook.sheets_metadata:
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible:
            rows = workbook.get_sheet_by_name(about.name).to_python(skip_empty_area=False, preserve_errors=True)
            csv.writer(text := io.StringIO()).writerows(map(_text, row) for row in rows)
            if text.getvalue().strip(",\r\n"):
                sheets[about.name] = text.getvalue()
    json.dump(sheets, sys.stdout)


def _text(cell: object) -> str:
    match cell:
        case bool():
            return "yes" if cell else "no"
        case int() | float() if abs(cell) >= EXACT_BELOW:
            return f"{cell:.5E}"  # As a spreadsheet shows a number that it has rounded, which a roster refuses.
        case float() if cell.is_integer():
            return str(int(cell))
        case time() | timedelta():
            return f"{cell} (a time)"  # A spreadsheet makes a time of a fob's number such as 10:47.
    return " ".join(str(getattr(cell, "value", cell)).splitlines())  # An error, such as #N/A, has its text as `value`.


if __name__ == "__main__":
    _convert()
