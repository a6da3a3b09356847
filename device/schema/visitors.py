"""Visitors, as the command line and the API show them."""

from pydantic import Field

from device.schema.message import Message, Secret


class VisitorInfo(Message):
    """A visitor and their pass. Times are in ISO form, in the door's time zone."""

    id: str
    name: str
    starts: str | None = Field(description="Null if the code worked at once.")
    ends: str
    uses: int | None = Field(description="How often the code lets them in. Null for no limit.")
    used: int = Field(description="How often it has done so at this door.")
    doors: list[str] = Field(description="On a site, the doors that the code opens.")
    cancelled: bool = Field(description="They are suspended, or their code was withdrawn.")


class NewVisitor(VisitorInfo, Secret):
    """A visitor who has just been added. This is the only time that their code can be read."""

    new_code: str
    warnings: list[str]
