"""Fingerprints are erased at a running door, and all else about the person stays."""

from contextlib import closing

from device.store.store import Store
from tests.service.helpers import id_of


def test_the_person_their_code_and_their_events_stay(site, resident):
    assert resident.enter(site)["kind"] == "granted"
    with site.service(write=True) as door:
        code = door.people.issue_code(person := id_of(door, resident.name))
    with closing(Store(site.folder, writable=False)) as store:
        [(sealed,)] = store.database.run("SELECT record FROM records WHERE id = ?", (person,))
    assert site.command("withdraw", resident.name, "fingerprints").returncode == 0
    assert sealed[100:132] not in site.folder.database.read_bytes()
    refused = site.visit([resident.touch(), resident.touch()])
    assert (refused["kind"], refused["person"]) == ("refused", None)
    assert site.type(code)["kind"] == "granted"
    assert [event["person"] for event in site.events("granted", "fingerprints-withdrawn")] == [resident.name] * 3
    assert resident.enrol(site).traits == ["finger"]
