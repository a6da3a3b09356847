"""The operations on fobs, beyond issuing one by its number and withdrawing them all."""

import secrets
import time

from device.access.claim import PIN_DIGITS, is_pin
from device.access.unknown_fobs import UnknownFob
from device.errors import DoorvaultError
from device.rpc.operations import operation
from device.schema.events import Kind
from device.schema.fobs import FobFormat, PresentedFob
from device.schema.message import Seen
from device.schema.people import PersonInfo
from device.service.base import ServicePart
from device.service.conflicts import merge, require_unchanged
from device.service.fobs import with_fob
from device.service.reader_warnings import WayIn, reader_warnings
from device.service.site.link import conversation_with
from device.store.rulebook import FOB_FORMAT

RANDOM_PIN_DIGITS = 6


class FobOperations(ServicePart):
    """Issues fobs from the door's reader, withdraws single ones, and sets their PINs and the site's fob format."""

    @operation("viewer")
    def format(self) -> FobFormat:
        """The defaults, if it is damaged."""
        site = self._store.rules.fob_format() or FobFormat()
        return FobFormat(**site.model_dump())  # An answer shows only the fields that were given.

    @operation("owner")
    def set_format(self, changes: FobFormat, seen: Seen | None = None) -> FobFormat:
        """What is left out stays. Fobs that are already issued keep their numbers."""
        with self._changing_rules():
            present = self.format().model_dump()
            chosen = self.format().changed(**merge(changes.as_json(), seen or {}, present, {}) | {"chosen": True})
            self._store.rules.put(FOB_FORMAT, chosen.model_dump())
            self._log(
                Kind.FOB_FORMAT, reason=f"written {chosen.written}, reader {chosen.reader}, {chosen.card_bits} bits"
            )
        return chosen

    @operation("viewer")
    def warnings(self, person_id: str, what: WayIn) -> list[str]:
        return reader_warnings(self._host, self._person(person_id), what)

    @operation("enroller")
    def presented(self) -> list[PresentedFob]:
        """The newest first."""
        return [
            PresentedFob(id=fob.id, ending=fob.number.ending, seconds_ago=round(time.monotonic() - fob.at), door=door)
            for fob, door in self._unknown()
        ]

    @operation("enroller")
    def issue_presented(self, person_id: str, fob_id: str, seen: Seen | None = None, add: bool = False) -> PersonInfo:
        """Issues one of the `presented` fobs in place of all earlier ones, or with `add` beside them."""
        unknown = self._host.unknown_fobs
        with self._store.transaction():
            require_unchanged(self._store, person := self._person(person_id), seen, "fob")
            if not (fob := next((one for one, _ in self._unknown() if one.id == fob_id), None)):
                raise DoorvaultError("that fob was issued meanwhile, or was held to the reader too long ago")
            issued = self._save_person(Kind.FOB_ISSUED, with_fob(self._store, person, fob.number, replace=not add))
        unknown.issued(fob)
        return issued

    @operation("enroller")
    def withdraw_one(self, person_id: str, fob_id: str) -> PersonInfo:
        with self._store.transaction():
            person = self._person(person_id)
            if (others := [fob for fob in person.fobs if fob.id != fob_id]) == person.fobs:
                raise DoorvaultError(f"{person.name} has no such fob; it may have been withdrawn already")
            return self._save_person(Kind.FOB_WITHDRAWN, person.changed(fobs=others))

    @operation("enroller")
    def set_pin(self, person_id: str, pin: str | None = None, seen: Seen | None = None) -> str:
        """Sets the PIN that goes with a person's fobs, and returns it. With None it is random."""
        if pin is not None and not is_pin(pin):
            raise DoorvaultError(f"a PIN has {PIN_DIGITS[0]} to {PIN_DIGITS[-1]} digits")
        with self._store.transaction():
            require_unchanged(self._store, person := self._person(person_id), seen, "fob PIN")
            if pin and person.pin:  # This PIN's hash is stored, and would give away a vault's PIN that was the same.
                raise DoorvaultError(
                    f"{person.name} has a PIN for their vault, which must stay secret, so their fob's PIN has to be a "
                    "random one"
                )
            pin = pin or f"{secrets.randbelow(10**RANDOM_PIN_DIGITS):0{RANDOM_PIN_DIGITS}}"
            person = person.changed(fob_pin=self._store.people.pin_digest(person.id, pin))
            self._save_person(Kind.FOB_PIN_ISSUED, person)
        return pin

    def _unknown(self) -> list[tuple[UnknownFob, str | None]]:
        """The unknown fobs, newest first. On a hub, those that another door saw come with that door's name."""
        now, site = time.monotonic(), self._store.rules.fob_format()
        seen: list[tuple[UnknownFob, str | None]] = [(fob, None) for fob in self._host.unknown_fobs.recent(now)]
        for door in self._store.site.doors():
            if (conversation := conversation_with(self._host, door.id)) and conversation.connected:
                unissued = (
                    one for one in conversation.unknown_fobs if not self._store.people.fob_holders(one.number, site)
                )
                seen += [(fob, door.name) for fob in unissued]
        return sorted(seen, key=lambda one: -one[0].at)
