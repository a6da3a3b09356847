"""The API's operations on visitors, and their page."""

from typing import Annotated

from flask import Blueprint, render_template
from pydantic import BeforeValidator

from device.console.context import door
from device.console.guards import allow
from device.console.operation import operation
from device.schema.visitors import NewVisitor, VisitorInfo

pages = Blueprint("visitors", __name__)
Uses = Annotated[int | None, BeforeValidator(lambda uses: None if uses == "" else uses)]
"""A form's empty field means that there is no limit."""
Doors = list[str]


@operation("GET /visitors", "viewer")
def visitors() -> list[VisitorInfo]:
    """The visitors. Each is also a person, who can be suspended or revoked by this ID."""
    return door().visitors.all()


@operation("POST /visitors", "enroller", "This is the visitor's code. It cannot be shown again.")
def add_visitor(name: str, ends: str, starts: str | None = None, uses: Uses = None, doors: Doors = []) -> NewVisitor:  # noqa: B006 (It is never changed.)
    """Add a visitor with a code, who is erased when it `ends`. Times are like "2027-03-25 17:00".

    On a site, `doors` names the doors that they may use.
    """
    return door().visitors.add(name, ends, starts or None, uses, doors)


@pages.get("/visitors")
@allow("viewer")
def page() -> str:
    return render_template("visitors.html", visitors=visitors(), mode=door().lock.mode())
