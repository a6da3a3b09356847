"""Sets up and tests the alerts, for the command line and the console.

This runs in their own process, as the daemon has no network.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from device import names
from device.alerts import messages, sending
from device.alerts.files import AlertFiles, Destination
from device.errors import DoorvaultError
from device.schema.alerts import AlertsInfo, DestinationInfo, Subject, TestResult
from device.schema.events import Kind
from device.service import log_follower
from device.service.service import Service
from device.store.folder import Folder

MOST_DESTINATIONS = 20


class AlertSetup:
    """Changes where alerts go. Each change is logged first, without its URL."""

    def __init__(self, folder: Folder) -> None:
        self._files = AlertFiles(folder)

    def describe(self) -> AlertsInfo:
        settings = self._files.settings()
        return AlertsInfo(
            destinations=[self._describe(destination) for destination in settings.destinations],
            heartbeat=bool(settings.heartbeat),
            running=self._files.sender_is_running(),
        )

    def add(self, door: Service, url: str, label: str, with_names: bool, only: Sequence[Subject]) -> DestinationInfo:
        """A URL that is already there gets the new options, so that adding it twice does not double its alerts."""
        url = url.strip()
        options = {"label": label.strip() and names.clean(label, "label"), "names": with_names, "only": sorted({*only})}
        service = sending.service_of(url)
        with self._files.changing() as settings:
            others = [one for one in settings.destinations if one.url != url]
            if len(others) >= MOST_DESTINATIONS:
                raise DoorvaultError(f"alerts can go to at most {MOST_DESTINATIONS} destinations")
            new = Destination(number=settings.last_number + 1, url=url, service=service, since=log_follower.end(door))
            added = next((one for one in settings.destinations if one.url == url), new).changed(**options)
            door.log.note(
                Kind.SETTINGS_CHANGED, f"alerts go to {added.number} ({service}){', with names' * with_names}"
            )
            destinations = sorted([*others, added], key=lambda one: one.number)
            last_number = max(settings.last_number, added.number)
            self._files.save(settings.changed(destinations=destinations, last_number=last_number))
        return self._describe(added)

    def remove(self, door: Service, number: int) -> None:
        with self._files.changing() as settings:
            if not (gone := next((one for one in settings.destinations if one.number == number), None)):
                raise DoorvaultError(f"there is no destination {number}")
            door.log.note(Kind.SETTINGS_CHANGED, f"alerts no longer go to {number} ({gone.service})")
            self._files.save(settings.changed(destinations=[one for one in settings.destinations if one is not gone]))
            self._files.drop_progress(gone)

    def set_heartbeat(self, door: Service, url: str | None) -> None:
        if url is not None:
            sending.check_heartbeat_url(url := url.strip())
        with self._files.changing() as settings:
            door.log.note(Kind.SETTINGS_CHANGED, f"the heartbeat URL was {'set' if url else 'removed'}")
            self._files.save(settings.changed(heartbeat=url))

    def test(self) -> list[TestResult]:
        """Sends a test to each destination, and one heartbeat. They go side by side, as any of them may hang."""
        settings, alert = self._files.settings(), messages.trial(sending.device_name())
        tests = {one.title: partial(sending.send, one.url, alert) for one in settings.destinations}
        if settings.heartbeat:
            tests["the heartbeat URL"] = partial(sending.beat, settings.heartbeat)
        if not tests:
            raise DoorvaultError("no alerts are set up; add a destination first")
        with ThreadPoolExecutor(len(tests)) as pool:
            return list(pool.map(_result, tests, tests.values()))

    def _describe(self, destination: Destination) -> DestinationInfo:
        return DestinationInfo.model_validate(
            vars(destination) | {"failure": self._files.progress(destination).failure}
        )


def _result(to: str, test: Callable[[], None]) -> TestResult:
    try:
        test()
    except DoorvaultError as error:
        return TestResult(to=to, failure=str(error))
    return TestResult(to=to, failure=None)
