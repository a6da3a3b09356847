"""The operations on alerts, and their page."""

import re
from urllib.parse import unquote

from flask import render_template
from pydantic import Field

from device.console.context import console, door
from device.console.guards import allow
from device.console.operation import Fields, operation
from device.errors import DoorvaultError, NotFound
from device.schema.alerts import AlertsInfo, DestinationInfo, Subject, TestResult
from device.service.alerts import AlertSetup

FILE_OPTION = re.compile(r"(template|keyfile|subfile|pgp\w*)\W*=", re.IGNORECASE)
"""The options of an Apprise URL that name a file on this device. A user of the console must not read those."""


class Subjects(Fields):
    """What a destination is told of."""

    only: list[Subject] = Field([], description="Empty for every alert.")


@operation("GET /alerts", "owner")
def alerts() -> AlertsInfo:
    """Where alerts go. The URLs are never given back."""
    return _setup().describe()


@operation("POST /alerts", "owner", "The destination is added. Now send a test.", more=Subjects)
def add_alert(url: str, label: str = "", names: bool = False, **subjects: list[Subject]) -> DestinationInfo:
    """Send alerts to an Apprise URL. With `names`, a duress alert names the person."""
    if FILE_OPTION.search(unquote(url)):
        raise DoorvaultError("a URL that names a file or a template can be added only with `doorvault alerts add`")
    return _setup().add(door(), url, label, names, subjects.get("only", []))


@operation("DELETE /alerts/<number>", "owner", "The destination is removed.")
def remove_alert(number: str) -> None:
    """Stop sending alerts to a destination."""
    if not re.fullmatch("[0-9]{1,9}", number):
        raise NotFound("there is no such destination")
    _setup().remove(door(), int(number))


@operation("PUT /alerts/heartbeat", "owner", "The heartbeat URL is saved.")
def set_heartbeat(url: str) -> None:
    """Set a URL to fetch each minute while the door works."""
    _setup().set_heartbeat(door(), url)


@operation("DELETE /alerts/heartbeat", "owner", "The heartbeat is stopped.")
def remove_heartbeat() -> None:
    """Stop the heartbeat."""
    _setup().set_heartbeat(door(), None)


@operation("POST /alerts/test", "owner", "")
def test_alerts() -> list[TestResult]:
    """Send a test to each destination, and one heartbeat."""
    return _setup().test()


@allow("owner")
def alerts_page() -> str:
    return render_template("alerts.html", alerts=alerts())


def _setup() -> AlertSetup:
    return AlertSetup(console().folder)
