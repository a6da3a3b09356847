"""The command that sets a door up, with its flags and its answers file."""

import signal
import sys
import tomllib
from pathlib import Path
from typing import Any

import click

from device.cli.common import doorvault, folder
from device.cli.keys import SOURCES
from device.command_line import tell
from device.errors import DoorvaultError
from device.files import read_text

NOT_ANSWERS = ("answers", "check", "state", "unattended")


def _read_answers(ctx: click.Context, _: click.Parameter, path: Path | None) -> bool:
    """Makes the file's values the options' defaults, so that they are checked as flags are, and a flag wins."""
    if path is None:
        return False
    try:
        document = tomllib.loads(read_text(path, limit_mb=1))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise DoorvaultError(f"{path}: {error}") from None
    options = {one.name: one for one in ctx.command.params if one.name not in NOT_ANSWERS}
    ctx.default_map = {}
    for key, value in document.items():
        if not isinstance(option := options.get(name := key.replace("-", "_")), click.Option):
            raise DoorvaultError(f"{path}: there is no answer called {key}; `doorvault setup --help` lists them")
        if option.multiple:
            wanted, fits = "a list of strings", isinstance(value, list) and all(isinstance(one, str) for one in value)
        elif option.is_flag:
            wanted, fits = "true or false", isinstance(value, bool)
        else:
            wanted, fits = "a string or a number", type(value) in (str, int, float)
            value = str(value)
        if not fits:
            raise DoorvaultError(f"{path}: {key} must be {wanted}")
        ctx.default_map[name] = value
    return True


@doorvault.command()
@click.option(
    "--answers",
    type=Path,
    metavar="FILE",
    is_eager=True,
    callback=_read_answers,
    help="A TOML file whose keys are the options below. Nothing is then asked.",
)
@click.option("--unattended", is_flag=True, help="Ask nothing, even on a terminal.")
@click.option("--check", is_flag=True, help="Only check the answers, and change nothing.")
@click.option("--key", type=SOURCES, help="What holds the device key. On a Pi, a file must be named.")
@click.option("--burn-otp", is_flag=True, help="With --key otp: agree to write a blank OTP, which is PERMANENT.")
@click.option(
    "--lock", type=click.Choice(["active-high", "active-low"]), help="The level of its pin that releases the lock."
)
@click.option("--pin", multiple=True, metavar="NAME=GPIO", help="Such as door=24 or buzzer=none. Can be repeated.")
@click.option("--fire-action", type=click.Choice(["unlock", "lock", "alarm"]), help="Needed with a fire pin.")
@click.option("--sensor", metavar="PORT|usb|none", help="The fingerprint sensor.")
@click.option("--camera", metavar="pi|PATH|none", help="The camera.")
@click.option("--rotation", type=click.Choice([0, 90, 180, 270]), help="The clockwise turn that makes it upright.")
@click.option("--keypad", metavar="PATH|none", help="A USB keypad.")
@click.option("--fob-reader", metavar="PATH|none", help="A USB fob reader.")
@click.option("--wiegand", metavar="D0,D1|none", help="The GPIO numbers of a Wiegand reader.")
@click.option("--wiegand-keypad/--no-wiegand-keypad", default=None, help="Whether that reader has keys.")
@click.option("--time-zone", metavar="ZONE", help="Such as Europe/Dublin.")
@click.option("--profile", type=click.Choice(["standard", "strict"]), help="Choose before enrolling anyone.")
@click.option("--models", metavar="download|DIR|none", help="Where to get the face models.")
@click.option("--backup", type=Path, metavar="DIR", help="Where nightly backups go. The first is made now.")
@click.option("--backup-passphrase-file", type=Path, metavar="FILE", help="A file that holds their passphrase.")
@click.option("--backup-same-disk", is_flag=True, help="Accept a DIR on the door's own disk.")
@click.option("--alert-url-file", type=Path, metavar="FILE", help="A file that holds an Apprise URL for alerts.")
@click.option("--console", type=click.Choice(["open", "closed"]), help="Whether the network can reach the console.")
@click.option("--wait", type=click.FloatRange(0, 600), default=30, help="The seconds for each step of a wire's test.")
def setup(answers: bool, unattended: bool, check: bool, **given: Any) -> None:
    """Set the door up, step by step. It can be run again, and asks only what the options leave open."""
    from device.setup import wizard
    from device.setup.answers import Answers

    chosen = Answers(attended=sys.stdin.isatty() and not (answers or unattended), **given)
    if check:
        wizard.check(folder(), chosen)
        return
    for number in (signal.SIGTERM, signal.SIGHUP):  # A dropped SSH session must not leave the lock released.
        signal.signal(number, signal.default_int_handler)
    if faults := wizard.set_up(folder(), chosen):
        tell("")
        for fault in faults:
            tell(str(fault))
        raise DoorvaultError(f"the rest is saved; mend {', '.join(one.check for one in faults)}, and run set-up again")
