"""Times the console's pages on a door with 10,000 people and a million events: python tests/console/scale.py"""

import http.client
import json
import re
import statistics
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

from device.console.accounts import Accounts
from device.store.store import Store
from sim.hardware import Rig
from sim.simulated_door import DOORVAULT, SimulatedDoor

PEOPLE, EVENTS, REPEATS = 10_000, 999_000, 7
STEP = {"step": "finger", "result": "accept", "at_ms": 0, "ms": 400}
VISIT = {"traits": ["finger"], "walk": [{"kind": "accept"}], "steps": [STEP], "ms": 400}


def fill(site):
    """The events go in unchained, which is quicker and makes no difference to reading them."""
    roster = [(n, {"member": str(n), "name": f"résident-{n:05}"}) for n in range(PEOPLE)]
    with site.service(write=True) as door:
        plan, began = door.roster.sync(roster), time.perf_counter()
        door.roster.sync(roster, plan.confirm)
        print(f"{time.perf_counter() - began:6.1f} s   a roster that adds {PEOPLE} people")
        Accounts(site.folder).add(door, "owner", "owner", "a-long-password")
        ids, first = [person.id for person in door.people.find().people], door.log.before_last(0) + 1
    with closing(Store(site.folder, writable=True)) as store, store.transaction():
        now, detail = time.time(), json.dumps(VISIT)
        for seq in range(first, EVENTS):
            row = (seq, now - (EVENTS - seq) * 20, "granted" if seq % 9 else "refused", detail, ids[seq % PEOPLE])
            store.database.run("INSERT INTO events VALUES (?, ?, ?, ?, zeroblob(32), ?, zeroblob(32))", row)
    return ids[0]


def measure(port, person):
    connection, form = http.client.HTTPConnection("127.0.0.1", port), "application/x-www-form-urlencoded"
    connection.request("POST", "/sign-in", "name=owner&password=a-long-password", {"Content-Type": form})
    with connection.getresponse() as answer:
        cookie, _ = answer.getheader("Set-Cookie").partition(";")[0], answer.read()
    people = ["/people", "/people?offset=9950", "/people?text=resident+42", f"/people/{person}"]
    for path in ["/", *people, "/log", "/log?show=alarms", "/log?end=2001-01-01", "/security"]:
        times = []
        for _ in range(REPEATS):
            began = time.perf_counter()
            connection.request("GET", path, headers={"Cookie": cookie})
            with connection.getresponse() as answer:
                assert answer.read() and answer.status == 200, path
            times.append(time.perf_counter() - began)
        print(f"{statistics.median(times) * 1000:6.0f} ms  {path}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, Rig() as rig, SimulatedDoor(Path(home), rig) as site:
        person = fill(site)
        site.start()
        command = [*DOORVAULT, "console", "--port", "0"]
        with subprocess.Popen(command, env=site.environment, stdout=subprocess.PIPE, text=True) as console:
            try:
                measure(urlsplit(console.stdout.readline().strip()).port, person)
                print(
                    *re.findall("(?:VmRSS|VmHWM|RssAnon).*", Path(f"/proc/{console.pid}/status").read_text()), sep="\n"
                )
            finally:
                console.terminate()
