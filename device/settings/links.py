"""The settings of the links to the network. Each is off unless its table is there."""

import ipaddress
import re
from contextlib import suppress
from typing import Self

from pydantic import Field, field_validator, model_validator

from device.settings.section import Section

HOST_NAME = re.compile(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?", re.ASCII)
LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Mqtt(Section):
    """The MQTT broker, and what the door tells it and accepts from it."""

    id: str
    name: str | None = Field(default=None, min_length=1, max_length=120)
    host: str = Field(max_length=253)
    port: int | None = Field(default=None, ge=1, le=65_535)
    username: str | None = Field(default=None, min_length=1, max_length=256)
    tls: bool = True
    ca: str | None = None
    certificate: str | None = None
    key: str | None = None
    discovery_prefix: str = Field(default="homeassistant", max_length=120)
    names: bool = False
    remote_unlock: bool = False
    backlog: int = Field(default=10_000, ge=1, le=100_000)

    @model_validator(mode="before")
    @classmethod
    def _no_password(cls, table: object) -> object:
        if isinstance(table, dict) and "password" in table:
            raise ValueError("this file is backed up, so take the password out and run `doorvault links password`")
        return table

    @field_validator("id")
    @classmethod
    def _fits_a_topic(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,40}", name):
            raise ValueError("use up to 40 letters, digits, - and _")
        return name

    @field_validator("discovery_prefix")
    @classmethod
    def _is_a_topic(cls, prefix: str) -> str:
        if not re.fullmatch(r"([\w-]+(/[\w-]+)*)?", prefix):
            raise ValueError("use letters, digits, - and _, with / between levels")
        return prefix

    @field_validator("host")
    @classmethod
    def _is_a_host(cls, host: str) -> str:
        if not (HOST_NAME.fullmatch(host) or _is_address(host)):
            raise ValueError("give a host name or an address alone, without mqtt:// or a port")
        return host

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

    address: str = "127.0.0.1"
    port: int = Field(default=8422, ge=1024, le=65_535)

    @field_validator("address")
    @classmethod
    def _is_numeric(cls, address: str) -> str:
        if not _is_address(address):
            raise ValueError('give one of this device\'s IP addresses, or "0.0.0.0" for all')
        return address


def _is_address(text: str) -> bool:
    with suppress(ValueError):
        return bool(ipaddress.ip_address(text))
    return False
