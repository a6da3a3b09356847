"""The loop of `doorvault site run`: from the broker to the store's holder, and back."""

import asyncio
import logging
import signal
from contextlib import suppress

from device.errors import DoorvaultError
from device.links.daemon_client import Trouble, link_service
from device.links.site.broker import LocalBroker, NoServer
from device.links.site.connection import BROKER_ERRORS, Connection
from device.links.site.stand_in import StandIn
from device.schema.site import BrokerAccess
from device.service.site.link import NO_SITE
from device.store.folder import Folder

HUB_POLL_SECONDS, POLL_SECONDS = 0.1, 0.3
"""How long a change or an event may wait to be noticed. A message from the other side is handled at once."""
RETRY_SECONDS = 0.5
PROVIDE_SECONDS = 10.0
PATIENCE_SECONDS = 120.0


class NoSite(DoorvaultError):
    """The state folder is neither a hub nor a joined door."""


def run(folder: Folder, *, needs_daemon: bool) -> None:
    """Runs until SIGTERM or SIGINT. With `needs_daemon` it never opens the store, and having no site is no error."""
    logging.getLogger("asyncio").setLevel(logging.ERROR)  # It warns of nats-py at each lost connection.
    with folder.only_site_link(), suppress(*[NoSite] * needs_daemon):
        asyncio.run(_until_stopped(SiteLink(folder, needs_daemon=needs_daemon)))


async def _until_stopped(link: "SiteLink") -> None:
    task, loop = asyncio.ensure_future(link.run()), asyncio.get_running_loop()

    def stop() -> None:
        """It cancels again and again, as nats-py and asyncio.wait_for can each swallow a cancellation."""
        if task.cancel():
            loop.call_later(POLL_SECONDS, stop)

    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, stop)
    with suppress(asyncio.CancelledError):
        await task


class SiteLink:
    """Keeps one store connected to its site, through any failure of the daemon, the broker or the network."""

    def __init__(self, folder: Folder, *, needs_daemon: bool) -> None:
        self._service = link_service(folder, "site", "site", PATIENCE_SECONDS).site_link
        self._stand_in = None if needs_daemon else StandIn(folder)
        self._broker = LocalBroker(folder.broker)
        self._trouble = Trouble("the site")

    async def run(self) -> None:
        stand_in = asyncio.ensure_future(self._stand_in_for_daemon())
        try:
            await asyncio.sleep(0)  # The stand-in goes first.
            while not stand_in.done():
                await self._connect_once()
                await asyncio.sleep(RETRY_SECONDS)
            stand_in.result()
        finally:
            stand_in.cancel()
            self._broker.stop()
            if self._stand_in:
                self._stand_in.stop()

    async def _stand_in_for_daemon(self) -> None:
        while True:
            if self._stand_in:
                self._stand_in.review()
            await asyncio.sleep(POLL_SECONDS if self._stand_in else 3600)

    async def _connect_once(self) -> None:
        try:
            if access := await asyncio.to_thread(self._service.access):
                await self._serve(access)
            else:
                raise NoSite(NO_SITE)
        except (NoSite, NoServer):
            raise
        except (DoorvaultError, *BROKER_ERRORS) as error:
            self._trouble.report(self._broker.failure() or str(error) or "the broker did not answer")

    async def _serve(self, access: BrokerAccess) -> None:
        """Returns when the way to the broker has changed."""
        is_hub = not access.door_id
        if is_hub:
            await self._broker.keep(access)
        connection = await Connection.open(access)
        providing, reconnected = asyncio.ensure_future(self._provide(connection, access)), True
        try:
            while not is_hub or self._broker.healthy:
                envelopes = await connection.receive(0 if reconnected else HUB_POLL_SECONDS if is_hub else POLL_SECONDS)
                exchange = await asyncio.to_thread(self._service.exchange, envelopes, reconnected)
                await connection.send(exchange.parcels)
                if reconnected:
                    self._trouble.clear()
                reconnected = False
                if exchange.access_changed:
                    latest = await asyncio.to_thread(self._service.access)
                    if not (is_hub and latest and latest.broker == access.broker):
                        return
                    await self._broker.keep(access := latest)
                    providing.cancel()
                    providing = asyncio.ensure_future(self._provide(connection, access))
        finally:
            providing.cancel()
            await connection.close()

    async def _provide(self, connection: Connection, access: BrokerAccess) -> None:
        """On a hub, keeps the stream and the consumers in being. A slow cluster must not hold up the messages."""
        trouble = Trouble("the site's stream")
        while not access.door_id:
            try:
                await connection.provide(list(access.door_passwords))
                trouble.clear()
                await asyncio.sleep(PROVIDE_SECONDS)
            except BROKER_ERRORS as error:
                trouble.report(error)
                await asyncio.sleep(RETRY_SECONDS)
