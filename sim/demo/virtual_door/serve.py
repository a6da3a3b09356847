"""`doorvault demo --serve`: the real daemon on the rig, with the console and the virtual door on loopback."""

from __future__ import annotations

import secrets
import signal
import tempfile
from contextlib import suppress
from pathlib import Path

from flask import Flask

from device.console.accounts import Accounts
from device.console.app import create_app
from device.console.server import listen
from device.schema.enrolment import EnrolmentRequest
from device.schema.people import PersonChanges
from device.traits.face import models
from sim.demo import cast
from sim.demo.tour import SETTINGS, Result, Say
from sim.demo.virtual_door.pages import blueprint
from sim.demo.virtual_door.visits import Visits
from sim.hardware import Rig
from sim.simulated_door import SimulatedDoor
from sim.synthetic.portraits import models_dir

ACCOUNT = "demo"
TIMES = {"unlock_seconds": 3, "face_seconds": 2, "touch_seconds": 5}


def serve(port: int, say: Say, tell: Say) -> None:
    """Serves until SIGINT or SIGTERM."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix="doorvault-demo-") as home,
        Rig() as rig,
        SimulatedDoor(Path(home), rig, **SETTINGS | {"door": TIMES}) as site,
    ):
        key, visits = secrets.token_urlsafe(), Visits(site)
        server = listen(with_virtual_door(site, visits, key), port)
        try:
            _populate(site, visits, say, tell)
            say("The console and the virtual door are up, until Ctrl-C. This link signs you in:")
            say(f"http://127.0.0.1:{server.bind_addr[1]}/virtual-door/enter?key={key}")
            server.serve()
        finally:
            server.stop()


def with_virtual_door(site: SimulatedDoor, visits: Visits, key: str) -> Flask:
    app = create_app(site.folder)
    app.register_blueprint(blueprint(visits, key, ACCOUNT))
    return app


def _populate(site: SimulatedDoor, visits: Visits, say: Say, tell: Say) -> None:
    people = cast.generated()
    say("The real daemon runs on a simulated sensor, camera and door, in a temporary state folder.")
    say(people.source)
    models.fetch(site.folder.models, models_dir())
    tell("Starting the daemon. The first start compiles the recognition code, which takes a while.")
    site.start()
    with site.service(write=True) as door:
        Accounts(site.folder).add(door, ACCOUNT, "owner", secrets.token_urlsafe())
        door.rules.add_group("office hours", "mon-fri 08:00-18:00")
        for name, samples in people.enrolments.items():
            request = EnrolmentRequest(name=name, changes=PersonChanges(groups=["default"]))
            say(f"enrolled {name}: {', '.join(door.enrolment.from_samples(request, samples).traits)}")
    for who in ("resident-1", "stranger"):
        say(f"{who} touches: {Result(visits.visit(who, 'good', 'own').event, None)}")
