"""Runs in the guest. It reports the door's people, and then changes them without a pause until the power is cut.

The reports go out by the serial console, one JSON object on each line, so the host has them after the cut. Before each
change it reports what the people will be once the change is made, and afterwards that the daemon has confirmed it.

It speaks the protocol of device.rpc.codec by itself, since importing that takes a quarter of a minute under emulation.
"""

import itertools
import json
import os
import socket
import termios
import time

import msgpack

PROTOCOL = 2

console = os.open("/dev/ttyAMA0", os.O_WRONLY)


def report(**message):
    os.write(console, f"\n{json.dumps(message)}\n".encode())
    termios.tcdrain(console)


def call(operation, *arguments):
    request = msgpack.packb([PROTOCOL, operation, arguments, {}])
    connection.sendall(len(request).to_bytes(4) + request)
    outcome, answer = msgpack.unpackb(replies.read(int.from_bytes(replies.read(4))))
    assert outcome == "ok", answer
    return answer


def change(operation, *arguments):
    report(begun=people)
    answer = call(operation, *arguments)
    report(confirmed=people)
    return answer


connection = socket.socket(socket.AF_UNIX)
while connection.connect_ex("/var/lib/doorvault/door.sock"):
    time.sleep(1)
replies = connection.makefile("rb")
listed = call("people.find")["people"]
people = {one["name"]: [flag for flag in ("suspended", "code") if one[flag]] for one in listed}
call("log.verify")
report(found=people)

passers_by = [(one["name"], one["id"]) for one in listed if not one["traits"]]
for number in itertools.count(time.time_ns() // 1_000_000):
    people[name := f"p{number}"] = []
    person_id = change("people.add", name)["id"]
    people[name] = ["suspended"]
    change("people.amend", person_id, {"suspended": True})
    people[name] = ["suspended", "code"]
    change("people.issue_code", person_id)
    passers_by.append((name, person_id))
    while len(passers_by) > 3:
        name, person_id = passers_by.pop(0)
        del people[name]
        change("people.revoke", person_id)
