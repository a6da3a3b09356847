"""What a restore says of the people and the lockdown that the door has now."""

from device.backup import create as backup
from device.backup.restore import rehearse, restore
from device.service.connect import connect
from device.service.setup import initialise
from tests.backup.test_taken_away import PASSPHRASE, door  # noqa: F401
from tests.service.helpers import id_of


def test_the_preview_names_who_loses_what_and_a_move_to_a_newer_group_is_kept(door):  # noqa: F811
    old = backup.back_up(door)
    with connect(door, write=True) as service:
        service.rules.add_group("evenings", "daily 18:00-22:00")
        service.people.amend(id_of(service, "p01"), {"groups": ["evenings"]})
        service.people.issue_code(id_of(service, "p01"))
        service.people.add("p02")
        before = service.rules.groups()
    report = rehearse(door, old, PASSPHRASE)
    assert (report.lost, report.losses) == (["p02"], ["p01 loses their code"])
    assert not report.other_door and not report.ends_lockdown
    restore(door, old, PASSPHRASE, "file", replace=True)
    with connect(door, write=False) as service:
        assert service.people.named("p01").groups == ["evenings"]
        assert [group.hours for group in service.rules.groups()] == [group.hours for group in before]


def test_the_preview_says_that_a_backup_is_another_doors_and_would_end_a_lockdown(door, new):  # noqa: F811
    initialise(new)
    with connect(new, write=True) as service:
        service.people.add("p09")
        service.lock.lock_down()
    report = rehearse(new, backup.back_up(door), PASSPHRASE)
    assert report.other_door and report.ends_lockdown and report.lost == ["p09"]
