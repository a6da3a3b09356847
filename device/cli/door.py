"""Commands that set up, run and try the door."""

import json
import os
import signal
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import click

from device.cli.common import doorvault, dpi_option, folder, json_option, progress, service
from device.cli.keys import key_option
from device.command_line import complain, print_json, say, tell
from device.errors import DoorvaultError, shown_to_user
from device.settings import read_settings
from device.settings.last_good import usable_settings
from device.store.keys.file import PROTECTION, source_of
from device.store.store import Store

SIM_PACKAGES = ("face_recognition_models", "matplotlib", "skimage")
NOT_RUNNING = 3
"""The exit status that `systemctl status` gives for a service that does not run."""


@doorvault.command()
@key_option
def init(key_source: str | None) -> None:
    """Make the state folder, key and settings. Whatever exists is kept."""
    from device.service.setup import initialise
    from device.setup.device_key import default_source

    if folder().key.exists():
        if key_source and key_source != source_of(folder().key):
            raise DoorvaultError(f"this door already has a key; `doorvault device-key move {key_source}` moves it")
        made = initialise(folder())
    else:
        made = initialise(folder(), key_source or default_source(folder()))
    tell(PROTECTION[source_of(folder().key)])
    tell("Preparing the recognition code; the first time takes a while.")
    from device.recognition.setup import warm_up

    warm_up()
    say(f"{'made' if made else 'kept'} {folder().root}; its settings are in {folder().settings.name}")
    if read_settings(folder().settings).pins.polarity_unknown:
        tell("Before it works a real lock, run `doorvault setup`, which finds the lock's polarity.")


@doorvault.group()
def models() -> None:
    """The face models."""


@models.command()
@click.option("--from", "source", type=Path, metavar="DIR", help="Take them from this folder instead of the network.")
def fetch(source: Path | None) -> None:
    """Install the face models in the state folder."""
    from tqdm import tqdm

    from device.traits.face import models as face_models

    folder().require()
    with tqdm(unit="B", unit_scale=True, leave=False, delay=0.5) as bar:

        def show(name: str, done: int, total: int) -> None:
            bar.desc, bar.total = name, total or None
            bar.update(done - bar.n)

        face_models.fetch(folder().models, source, progress=show)
    with service(write=False) as door:
        door.policy.reload()
    say(f"the face models are in {folder().models}")
    for model in face_models.lacking(folder().models):
        tell(f"{model.name} is still missing, so {face_models.OPTIONAL.get(model, 'the door uses no faces')}")


@doorvault.command()
def run() -> None:
    """Run the door."""
    from device.daemon.main import run as run_daemon

    try:
        run_daemon(folder())
    except DoorvaultError as error:
        complain(str(error))
        os._exit(1)
    # The interpreter's own exit would tear modules down under threads that may be inside a driver.
    os._exit(0)


@doorvault.command()
def relock() -> None:
    """Lock the door after the daemon has died. Needs only the settings."""
    from firmware_bridge import gpio
    from firmware_bridge.base import HardwareError, Line

    pins = usable_settings(folder().settings).settings.pins
    with shown_to_user(HardwareError):
        if lock := pins.usable().get("lock"):
            gpio.relock(Line(lock.gpio, lock.active_low, lock.bias), pins.chip)


@doorvault.command()
@json_option
def status(as_json: bool) -> None:
    """Say whether the daemon runs, and list its alarms. The exit status is 3 if it does not run."""
    with service(write=False) as door:
        state = door.lock.status()
    if as_json:
        click.echo(json.dumps(state.as_json()))
    elif not state.running:
        say("the daemon is not running")
    else:
        activity = "enrolling" if state.enrolling else "ready" if state.ready else "not ready"
        say(f"{activity}, {'unlocked' if state.unlocked else 'locked'}{', open' if state.door_open else ''}")
        if state.lockout_seconds:
            say(f"lockout: for {state.lockout_seconds} s more, only a very good match is let in")
        for name, cause in state.alarms.items():
            say(f"alarm, {name}: {cause}")
    if not state.running:
        raise click.exceptions.Exit(NOT_RUNNING)


@doorvault.command()
@click.argument("table", metavar="VISITS.csv", type=Path)
@json_option
@dpi_option
def replay(table: Path, as_json: bool, dpi: float | None) -> None:
    """Decide recorded visits, from a table with the columns visit, trait and file. Changes nothing."""
    from tqdm import tqdm

    from device.inputs.manifest import read_manifest
    from device.service.replay import Replayer

    visits = read_manifest(table, "visit")
    with closing(Store(folder(), writable=False)) as store:
        replayer = Replayer(store, dpi)
        for visit, entries in progress(visits.items(), "replaying"):
            result = replayer.decide(visit, entries)
            with tqdm.external_write_mode():
                if as_json:
                    click.echo(json.dumps(result.as_json()))
                else:
                    outcome = f"granted to {result.person}" if result.granted else f"refused, {result.reason}"
                    say(f"{visit}: {outcome} ({'+'.join(result.traits) or 'nothing used'}, {result.ms:.0f} ms)")


@doorvault.command()
@click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="Use the recorded images that DIR/door/people.csv and visits.csv list.",
)
@click.option("--serve", is_flag=True, help="Stay up, with the console and the virtual door on loopback.")
@click.option("--port", type=click.IntRange(0, 65535), default=8421, show_default=True, help="With --serve.")
@click.option(
    "--doors", type=click.IntRange(1, 5), default=1, help="With --serve: show a site of so many. Needs nats-server."
)
def demo(data: Path | None, serve: bool, port: int, doors: int) -> None:
    """Run the real daemon on simulated hardware, in a state folder of its own, and show a few visits."""

    if not all(map(find_spec, SIM_PACKAGES)):
        raise DoorvaultError('the demo needs the simulator\'s packages: run pip install ".[sim]" in the source folder')
    if serve and data:
        raise click.UsageError("the virtual door shows its prints, so it uses only generated ones; leave --data out")
    if doors > 1 and not serve:
        raise click.UsageError("a site is shown in the console; add --serve")
    if serve:
        from sim.demo.virtual_door.serve import serve as stay_up

        stay_up(port, say, tell, doors)
    else:
        from sim.demo.tour import show

        show(data, say, tell)


@doorvault.command()
@click.argument("script", metavar="STEPS.csv", type=Path)
@click.option("--sensor", metavar="MODEL", help="Such as R307 or R503. Default: one as large as the images.")
@dpi_option
def simulate(script: Path, sensor: str | None, dpi: float | None) -> None:
    """Try a script of touches, fobs and commands on a copy of this door, and print the new events.

    The columns are do and what. The steps are: touch FILE, rest FILE, lift, show FILE, fob TEXT, code DIGITS, exit,
    ring, open, shut, wait SECONDS, clock TIME and run WORDS. The door itself does not change.
    """
    from sim.simulate import simulation

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # The copy and its daemon must not be left behind.
    for event in simulation.simulate(folder(), script, sensor, dpi, tell):
        print_json(event.as_json())
