"""`doorvault demo --serve`: real daemons on simulated hardware, with the console and the virtual door on loopback."""

import secrets
import signal
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from device.console.accounts import Accounts
from device.console.app import create_app
from device.console.server import listen
from device.links.site.broker import find_server
from device.schema.enrolment import EnrolmentRequest
from device.schema.people import PersonChanges
from device.service.service import Service
from sim.demo import cast
from sim.demo.tour import Say, in_words
from sim.demo.virtual_door.building import Building
from sim.demo.virtual_door.pages import Owner, blueprint
from sim.demo.virtual_door.visits import FOB, Choice, Visits

SITE_GROUPS = {"resident-1": "staff", "resident-2": "makers"}
"""Everyone else is in the group "default", which opens the first door alone."""


def serve(port: int, say: Say, tell: Say, doors: int = 1) -> None:
    """Serves until SIGINT or SIGTERM."""
    if doors > 1:
        find_server()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="doorvault-demo-")))
        building = Building(home, doors, stack)
        owner, visits = Owner("demo", secrets.token_hex(8), secrets.token_urlsafe()), Visits(building.doors)
        app = create_app(building.first.folder)
        app.register_blueprint(blueprint(visits, owner))
        stack.callback((server := listen(app, port)).stop)
        say("The real daemon runs on a simulated sensor, camera, keypad and door, in a temporary state folder.")
        tell("Starting the daemon. The first start compiles the recognition code, which takes a while.")
        building.start()
        with building.first.service(write=True) as door:
            Accounts(building.first.folder).add(door, owner.name, "owner", owner.password)
            _populate(door, list(building.doors), say)
        building.settle()
        for who in ("resident-1", "stranger"):
            say(f"{who} touches: {in_words(visits.visit(Choice(next(iter(building.doors)), who)).event)}")
        say(f"The owner's account is {owner.name}, and its password is {owner.password}")
        say("The console and the virtual door are up, until Ctrl-C. This link signs you in:")
        say(f"http://127.0.0.1:{server.bind_addr[1]}/virtual-door/enter?key={owner.key}")
        server.serve()


def _populate(door: Service, names: list[str], say: Say) -> None:
    people, groups = cast.generated(), SITE_GROUPS if len(names) > 1 else {}
    say(people.source)
    door.rules.add_group("office hours", "mon-fri 08:00-18:00")
    if groups:
        for group in groups.values():
            door.rules.add_group(group, "always")
        for group, opened in {"staff": names, "makers": names[:2], "office hours": names[:1]}.items():
            say(f"the group {group} opens {', '.join(door.site.set_group_doors(group, opened))}")
    for name, samples in people.enrolments.items():
        request = EnrolmentRequest(name=name, changes=PersonChanges(groups=[groups.get(name, "default")]))
        person = door.enrolment.from_samples(request, samples)
        say(f"enrolled {name}, in the group {person.groups[0]}: {', '.join(person.traits)}")
        if name == "resident-2":
            door.people.issue_fob(person.id, FOB)
