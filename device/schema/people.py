"""People, as the command line and the API show and change them."""

from datetime import date, timedelta
from typing import Literal

from pydantic import ConfigDict, Field, JsonValue

from device.schema.fobs import FobInfo
from device.schema.message import Message

PersonState = Literal["suspended", "ended", "ending-soon", "not-started", "no-way-in", "not-enrolled"]
"""What may need an administrator's attention, the most pressing first."""
PeopleOrder = Literal["name", "state", "ends", "added"]
ENDING_SOON_DAYS = 30


class Consent(Message):
    """When a person's consent was recorded, and by whom."""

    time: float
    by: str
    account: str | None = None


class PersonInfo(Message):
    """A person. `pin`, `fob` and `code` say only whether they have one."""

    name: str
    id: str
    traits: list[str]
    added: float
    damaged: bool
    member: str | None
    starts: str | None
    ends: str | None
    suspended: bool
    consent: Consent | None
    pin: bool
    groups: list[str]
    fob: bool
    fobs: list[FobInfo] = Field(default_factory=list)
    fob_pin: bool = False
    code: bool
    visitor: bool = False
    needs_pin: bool
    """A palm opens their vault without a PIN, as version 0.1.0 allowed."""
    old_vault: bool = False
    """Their finger's vault is still of the weak kind that version 0.1.0 made."""
    vault_bits: int | None = None
    strength: str | None = None
    """Their vault's estimated strength, in bits and in a sentence. An old vault and a palm's have no estimate."""

    def states(self, today: str) -> list[PersonState]:
        soon = (date.fromisoformat(today) + timedelta(ENDING_SOON_DAYS)).isoformat()
        tests: dict[PersonState, object] = {
            "suspended": self.suspended,
            "ended": self.ends and self.ends < today,
            "ending-soon": self.ends and today <= self.ends <= soon,
            "not-started": self.starts and today < self.starts,
            "no-way-in": not (self.traits or self.fob or self.code),
            "not-enrolled": not (self.traits or self.visitor),
        }
        return [state for state, holds in tests.items() if holds]


class PersonWithRevisions(PersonInfo):
    """A person, with a text for each hidden part of them that changes whenever that part does."""

    revisions: dict[str, str]


class SavedPerson(PersonInfo):
    """A person who has just been added or enrolled, with what their administrator should be told."""

    created: bool = False
    similar: list[str] = Field(default_factory=list)
    """Other people's names that a new person's name could be a slip for."""
    dropped: list[str] = Field(default_factory=list)
    """What their earlier record had and the new one lacks."""


class Disclosure(PersonInfo):
    """All that is held about a person, apart from their events."""

    hours: dict[str, str]
    code_digits: int | None
    visit: dict[str, JsonValue] | None = None
    """A visitor's times, number of uses and doors."""
    record: str | None


class PeoplePage(Message):
    """One page of the people whom a search found."""

    total: int
    people: list[PersonInfo]
    old_vaults: int = 0
    """How many of those who were found still have a vault from version 0.1.0."""


class PersonChanges(Message):
    """Changes to a person. A field that is left out stays as it is."""

    model_config = ConfigDict(extra="forbid")

    groups: list[str] = Field(default=[], max_length=200, description="All of their groups, by name.")
    add_groups: list[str] = Field(default=[], max_length=200, description="Groups to add to those that they have.")
    remove_groups: list[str] = Field(default=[], max_length=200, description="Groups to take away. The others stay.")
    member: str | None = Field(default=None, description="Their number in your own records. Null clears it.")
    starts: str | None = Field(default=None, description="Their first day. Null clears it.")
    ends: str | None = Field(default=None, description="Their last day. Null clears it.")
    suspended: bool = False
    consent: bool = False
