"""Takes fobs, codes and PINs from their devices. Fobs and codes need neither the worker nor the fingerprint reader."""

import math
import select
import time
from collections.abc import Mapping, Sequence

from device.access import claim
from device.access.guessing import Allowance, FobAllowance, LogBudget
from device.daemon.admission import Admission
from device.daemon.event_writer import EventWriter
from device.daemon.visit_runner import VisitRunner
from device.schema.events import EventDetail, Kind
from device.sensors.keypads import KeypadDevice, keypad_devices
from device.settings import Settings
from device.store.store import Store
from firmware_bridge.base import Cue, HardwareError, KeyEntry

POLL_SECONDS = 1.0
HOLD_SECONDS = 6.0
"""A fob that comes this near the end of the reader's pause is judged when it ends, so it need not be shown again."""
ALLOWANCES = {"code": Allowance, "fob": FobAllowance}


class KeypadHandler:
    """Serves one device, which takes `kinds`: a fob's number is no secret, so a plain keypad must not take it."""

    def __init__(
        self,
        device: KeypadDevice,
        allowances: Mapping[str, Allowance],
        events: EventWriter,
        admission: Admission,
        visits: VisitRunner,
    ) -> None:
        self._name, self._keypad, self._kinds = device.name, device.driver, device.kinds
        self._tell_by_speed = device.tells_apart and len(device.kinds) > 1
        self._events = events
        self._admission = admission
        self._visits = visits
        self._allowances = {kind: allowances[kind] for kind in device.kinds}
        self._log_budget = LogBudget()

    def run(self) -> None:
        while True:
            for entry in self._entries():
                kinds = ["fob" if entry.at_machine_speed else "code"] if self._tell_by_speed else self._kinds
                cue = self._admission.take_fob_pin(entry) if "code" in kinds else None
                self._visits.answer(cue or self._claim(entry.text, kinds) or self._judge(entry, kinds))
            self._admission.review_awaited_pin()
            self._review_guessing()
            descriptor = self._keypad.fileno()
            seconds = min(max((self._keypad.deadline() or math.inf) - time.monotonic(), 0), POLL_SECONDS)
            select.select([] if descriptor is None else [descriptor], [], [], seconds)

    def _claim(self, entry: str, kinds: Sequence[str]) -> Cue | None:
        """Takes a member number or a PIN, if this is one. The PIN is judged with the touch that follows it."""
        if "code" not in kinds or not self._admission.takes_pins():
            return None
        longest = claim.LONGEST_NUMBER - ("fob" in kinds)  # A fob's number may have 8 digits.
        self._visits.claim = typed = claim.advance(self._visits.claim, entry, time.monotonic(), longest)
        if typed and typed.pin:
            self._note(Kind.PIN_TYPED, ["pin"], "a member number and a PIN were typed")
        return None if typed is None else Cue.TOUCH_AGAIN if typed.pin else Cue.WAIT

    def _judge(self, entry: KeyEntry, kinds: Sequence[str]) -> Cue:
        if "fob" in kinds and (entry.at_machine_speed or "code" not in kinds):  # A mistyped code is not to be kept.
            self._admission.note_if_unknown(entry, self._allowances["fob"])
        waits = {kind: self._allowances[kind].wait(time.monotonic()) for kind in kinds}
        if 0 < waits.get("fob", 0) <= HOLD_SECONDS:
            self._visits.answer(Cue.WAIT)
            time.sleep(waits["fob"])
            waits["fob"] = 0
        if not (judged := {kind: self._allowances[kind] for kind in kinds if not waits[kind]}):
            reason = f"too many wrong entries; the next try is in {math.ceil(min(waits.values()))} s"
            self._note(Kind.LOCKED_OUT, kinds, reason)
            return Cue.TOO_SOON
        tried_before = all(allowance.has_seen(entry) for allowance in judged.values())
        if tried_before and not self._admission.knows(entry, kinds):
            self._note(Kind.REFUSED, kinds, f"no such {' or '.join(kinds)}")
            return Cue.REFUSED
        return self._admission.present(entry, judged)

    def _note(self, kind: Kind, traits: Sequence[str], reason: str) -> None:
        """Logs an entry that no allowance limits."""
        if (omitted := self._log_budget.take(time.monotonic())) is not None:
            more = f" ({omitted} entries before this one were not logged)" if omitted else ""
            self._events.note(kind, None, EventDetail(traits=tuple(traits), reason=reason + more))

    def _entries(self) -> list[KeyEntry]:
        entries, fault = [], None
        try:
            entries = self._keypad.entries()
        except HardwareError as error:
            fault = str(error)
        self._events.alarm(self._name, fault)
        return entries

    def _review_guessing(self) -> None:
        now = time.monotonic()
        for kind, allowance in self._allowances.items():
            if allowance.exceeded(now):
                self._events.alarm(f"{kind}-guessing", f"many wrong {kind}s have been tried")
            elif not allowance.spent(now):
                self._events.alarm(f"{kind}-guessing", None)


def keypads(
    settings: Settings, store: Store, events: EventWriter, admission: Admission, visits: VisitRunner
) -> list[KeypadHandler]:
    """The devices share their limits on wrong entries, so a second keypad gives a guesser no more tries."""
    now = time.monotonic()
    allowances = {kind: limit(store.database.fact(f"wrong {kind}s") or 0, now) for kind, limit in ALLOWANCES.items()}
    return [KeypadHandler(device, allowances, events, admission, visits) for device in keypad_devices(settings)]
