"""Sends one alert through Apprise, or one heartbeat. Apprise takes 20 MB, so it is loaded only when it is needed."""

import logging
import socket
from types import ModuleType
from urllib.parse import urlsplit

from device.alerts.messages import Alert
from device.errors import DoorvaultError
from device.names import plain

LONGEST_URL = 2000
HEARTBEAT_PATIENCE_SECONDS = 10


def device_name() -> str:
    return socket.gethostname()


def service_of(url: str) -> str:
    """The name of the service that an Apprise URL leads to. An error never quotes the URL, which holds a password."""
    _require_one_url(url)
    if not (service := _apprise().Apprise.instantiate(url)):
        raise DoorvaultError(
            "Apprise does not understand this URL; write it like ntfys://ntfy.sh/TOPIC, tgram://BOT_TOKEN/CHAT_ID, "
            "mailtos://USER:PASSWORD@DOMAIN or, for a webhook, jsons://HOST/PATH"
        )
    return str(service.service_name)


def send(url: str, alert: Alert) -> None:
    """Raises DoorvaultError unless the service accepted the alert."""
    apprise = _apprise()
    sender = apprise.Apprise(url, asset=apprise.AppriseAsset(app_id="doorvault", app_desc="doorvault"))
    result = sender.notify(alert.body, alert.title, "warning" if alert.urgent else "info", body_format="text")
    if not result:
        raise DoorvaultError(plain(next((entry.message for entry in result.logs()), "it was not accepted"))[:200])


def check_heartbeat_url(url: str) -> None:
    _require_one_url(url)
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise DoorvaultError("a heartbeat URL is a web address, such as https://HOST/PATH")


def beat(url: str) -> None:
    """Fetches the heartbeat URL. Raises DoorvaultError unless the server answers with success."""
    import requests

    try:
        with requests.get(url, timeout=HEARTBEAT_PATIENCE_SECONDS, stream=True) as answer:
            if not answer.ok:
                raise DoorvaultError(f"the server answered {answer.status_code}")
    except (OSError, ValueError) as error:  # Its text would quote the URL.
        raise DoorvaultError(f"the server could not be reached ({type(error).__name__})") from None


def _require_one_url(url: str) -> None:
    if len(url) > LONGEST_URL or len(url.split()) != 1 or not url.isprintable():
        raise DoorvaultError(f"give one URL, of up to {LONGEST_URL} characters and without spaces")


def _apprise() -> ModuleType:
    import apprise

    logging.getLogger("apprise").propagate = False  # It would log each failed try, with parts of the URL.
    return apprise
