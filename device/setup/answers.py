"""What set-up is told in advance, by flags or an answers file, and how it asks for the rest."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import click

from device.command_line import tell
from device.errors import DoorvaultError


@dataclass(frozen=True)
class Answers:
    """The options of `doorvault setup`, whose help explains each. None means that the question is still open."""

    attended: bool
    """Whether someone is at a terminal to be asked."""
    key: str | None
    burn_otp: bool
    lock: str | None
    pin: tuple[str, ...]
    fire_action: str | None
    sensor: str | None
    camera: str | None
    rotation: int | None
    keypad: str | None
    fob_reader: str | None
    wiegand: str | None
    wiegand_keypad: bool | None
    time_zone: str | None
    profile: str | None
    models: str | None
    backup: Path | None
    backup_passphrase_file: Path | None
    backup_same_disk: bool
    alert_url_file: Path | None
    console: str | None
    wait: float


def heading(text: str) -> None:
    tell("")
    tell(f"== {text}")


def choose(question: str, choices: Mapping[str, str], default: str | None = None) -> str:
    """Lists the choices with their meanings, and asks until one is typed."""
    for name, meaning in choices.items():
        tell(f"  {name:9} {meaning}")
    kind = click.Choice(list(choices), case_sensitive=False)
    return str(click.prompt(question, type=kind, default=default, show_choices=False, err=True))


def ask(question: str, default: str, use: Callable[[str], object], *, secret: bool = False) -> None:
    """Asks until `use` takes the answer without raising DoorvaultError."""
    while True:
        answer = click.prompt(question, default=default, show_default=bool(default), hide_input=secret, err=True)
        try:
            use(answer.strip())
            return
        except DoorvaultError as error:
            tell(f"That did not work: {error}")
