"""A person's profile, as the store seals it and the access rules read it."""

from __future__ import annotations

from typing import Any

from pydantic import Field, model_validator

from device.schema.message import Stored
from device.schema.people import Consent
from device.schema.samples import FINGER


class Fob(Stored):
    """One fob, as keyed hashes of its number and of the characters that it was issued with. It has at least one."""

    number: bytes | None = None
    characters: bytes | None = None
    ending: str | None = None
    """The last two characters, by which an administrator tells a person's fobs apart."""
    issued: float | None = None
    listed: bool = False
    """A roster lists it, so a later roster may withdraw it."""

    @property
    def id(self) -> str:
        return (self.number or self.characters or b"").hex()[:12]


def stored_fobs(profile: dict[str, Any]) -> list[Fob]:
    """The fobs in a stored profile. Version 0.1.0 stored one, as `fob`: the hash of its characters."""
    earlier = [Fob(characters=profile["fob"])] if profile.get("fob") else []
    return [*earlier, *map(Fob.model_validate, profile.get("fobs") or ())]


class VisitorPass(Stored):
    """When, and how often, a visitor may come in. Times are Unix times."""

    starts: float | None = None
    ends: float
    uses: int | None = None
    """At each door, which does its own counting. None for no limit."""


class Person(Stored):
    """A person's profile: all that is known of them apart from their biometric record."""

    id: str
    name: str
    added: float
    traits: list[str] = Field(default_factory=list)
    """What their record holds; empty until they enrol."""
    groups: list[str] = Field(default_factory=list)
    """IDs. One whose group has been deleted counts for nothing."""
    starts: str | None = None
    ends: str | None = None
    """The first and last day, in ISO form."""
    renewed: float | None = None
    """When they were last given a new end date after the old one had passed. That begins a new pass."""
    suspended: bool = False
    suspended_by_roster: bool = False
    """The suspension is a roster's, so a roster may end it. An administrator's is ended only by an administrator."""
    member: str | None = None
    consent: Consent | None = None
    fobs: list[Fob] = Field(default_factory=list)
    fob_pin: bytes | None = None
    """A keyed hash of the PIN that some doors ask for after a fob. It has nothing to do with the vault's PIN."""
    visit: VisitorPass | None = None
    """Only a visitor has one. It takes the place of groups and dates, and the visitor is erased when it ends."""
    doors: list[str] = Field(default_factory=list)
    """On a site, the names of the doors that a visitor may use. A single door ignores it."""
    code: bytes | None = None
    """A keyed hash."""
    code_digits: int = 0
    pin: bool = False
    """Their vault needs a PIN, which is stored nowhere."""
    vault: str | None = None
    """Differs after each enrolment, so that a restore can tell an old record from the present one."""
    vault_bits: int | None = None
    """The estimated strength of their record, if it has a sketch lock."""
    fingerprints_withdrawn: float | None = None
    """When their record was last erased while they stayed, so that a restore does not bring it back."""
    damaged: bool = False
    """The profile would not unseal. The ID stands in for the name, so that the person can still be revoked."""

    @model_validator(mode="before")
    @classmethod
    def _with_earlier_fob(cls, profile: Any) -> Any:
        if isinstance(profile, dict) and "fob" in profile:
            return {name: value for name, value in profile.items() if name != "fob"} | {"fobs": stored_fobs(profile)}
        return profile

    @property
    def digests(self) -> set[bytes]:
        """The keyed hashes of their fobs and their code."""
        digests = (self.code, *(digest for fob in self.fobs for digest in (fob.number, fob.characters)))
        return set(filter(None, digests))

    def with_record_of(self, other: Person) -> Person:
        """The person with the fields that describe another profile's record."""
        return self.changed(traits=other.traits, pin=other.pin, vault=other.vault, vault_bits=other.vault_bits)

    def without_record(self, at: float) -> Person:
        """The person once their fingerprints are withdrawn. All else in the record was sealed under those."""
        return self.changed(traits=[], pin=False, vault=None, vault_bits=None, consent=None, fingerprints_withdrawn=at)

    @property
    def old_vault(self) -> bool:
        """Whether their finger is still in a polynomial vault, as version 0.1.0 made them."""
        return FINGER in self.traits and self.vault_bits is None
