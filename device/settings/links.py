"""The settings of the links to the network. Each is off unless its table is there."""

import ipaddress
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from device.settings.section import Section

HOST_NAME = re.compile(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?", re.ASCII)
TOPIC = re.compile(r"([\w-]+(/[\w-]+)*)?")
LOOPBACK = ("localhost", "127.0.0.1", "::1")


def _is_address(text: str) -> bool:
    with suppress(ValueError):
        return bool(ipaddress.ip_address(text))
    return False


def _is_host(text: str) -> bool:
    return bool(HOST_NAME.fullmatch(text)) or _is_address(text)


def _must(test: Callable[[str], object], advice: str) -> AfterValidator:
    """A validator that refuses, with this advice, any text that fails the test."""

    def check(text: str) -> str:
        if not test(text):
            raise ValueError(advice)
        return text

    return AfterValidator(check)


DoorId = Annotated[str, _must(re.compile(r"[A-Za-z0-9_-]{1,40}").fullmatch, "use up to 40 letters, digits, - and _")]
Topic = Annotated[str, _must(TOPIC.fullmatch, "use letters, digits, - and _, with / between levels")]
Host = Annotated[str, _must(_is_host, "give a host name or an address alone, without mqtt:// or a port")]
Address = Annotated[str, _must(_is_address, 'give one of this device\'s IP addresses, or "0.0.0.0" for all')]


class Mqtt(Section):
    """The MQTT broker, and what the door tells it and accepts from it."""

    id: DoorId
    name: str | None = Field(default=None, min_length=1, max_length=120)
    host: Host = Field(max_length=253)
    port: int | None = Field(default=None, ge=1, le=65_535)
    username: str | None = Field(default=None, min_length=1, max_length=256)
    tls: bool = True
    ca: str | None = None
    certificate: str | None = None
    key: str | None = None
    discovery_prefix: Topic = Field(default="homeassistant", max_length=120)
    names: bool = False
    remote_unlock: bool = False
    backlog: int = Field(default=10_000, ge=1, le=100_000)

    @model_validator(mode="before")
    @classmethod
    def _no_password(cls, table: object) -> object:
        if isinstance(table, dict) and "password" in table:
            raise ValueError("this file is backed up, so take the password out and run `doorvault links password`")
        return table

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if not self.tls and (self.ca or self.certificate):
            raise ValueError("ca and certificate need tls = true")
        if self.key and not self.certificate:
            raise ValueError("key needs a certificate")
        if self.remote_unlock and not (self.tls or self.host in LOOPBACK):
            raise ValueError("remote_unlock needs tls = true, or anyone on the network could open the door")
        if self.remote_unlock and not (self.username or self.certificate):
            raise ValueError("remote_unlock needs a broker that asks who connects; give a username or a certificate")
        return self

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.tls else 1883)

    def topic(self, leaf: str) -> str:
        return f"doorvault/{self.id}/{leaf}"


class Metrics(Section):
    """Where Prometheus finds the door's metrics."""

    address: Address = "127.0.0.1"
    port: int = Field(default=8422, ge=1024, le=65_535)
