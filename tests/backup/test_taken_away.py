"""A restore gives back no access, whether the current store or only a newer backup knows that it was taken away."""

import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from click.testing import CliRunner

from device.access.hours import parse_hours
from device.access.trust import Anchor
from device.backup import create as backup
from device.backup.carry_rules import common_hours
from device.backup.restore import restore
from device.cli.backup import restore as restore_command
from device.schema.events import EventDetail
from device.schema.people import Consent
from device.service.connect import connect
from device.service.newcomers import starting_groups
from device.service.policy import SITE_POLICY
from device.service.roster_suspensions import RosterSuspensions
from device.service.setup import initialise
from device.settings import TEMPLATE, read_settings
from device.store.folder import Folder
from device.store.people import MARKED_BY_ROSTER, ROSTER_USED
from device.store.rulebook import HOLD
from device.store.store import Store
from tests.service.helpers import id_of

PASSPHRASE = "a kept backup of generated people"


@pytest.fixture
def door(tmp_path, drive):
    initialise(folder := Folder(tmp_path / "old"))
    with connect(folder, write=True) as service:
        service.people.add("p01")
    backup.set_up(folder, drive, PASSPHRASE, same_disk=True)
    return folder


@pytest.fixture(params=["store", "newer backup"])
def bring_back(request, door, new):
    """Restores a backup, and gives the folder and all that the user is told."""

    def run(old):
        if request.param == "newer backup":
            backup.back_up(door)
        done = restore(target := door if request.param == "store" else new, old, PASSPHRASE, "file", replace=True)
        return target, "\n".join(done.kept + done.warnings + done.restricted)

    return run


@contextmanager
def opened(folder):
    with closing(Store(folder, writable=True)) as store, store.transaction():
        yield store


def change(folder, name="p01", **parts):
    with opened(folder) as store:
        store.people.save(store.people.named(name).changed(**parts))


def person(folder, name="p01"):
    with opened(folder) as store:
        return store.people.named(name)


def test_rules_that_were_narrowed_stay_narrow(door, bring_back):
    with connect(door, write=True) as service:
        service.rules.add_group("cleaners", "always")
        service.rules.add_group("staff", "mon-fri 08:00-18:00; hol 06:00-20:00")
        service.rules.set_open_hours("mon-fri 09:00-17:00")
        service.rules.add_holidays(["2031-01-01"])
        old = backup.back_up(door)
        service.rules.delete_group("cleaners")
        service.rules.change_group("staff", "mon-sat 10:00-20:00; hol 06:00-20:00")
        service.rules.change_group("default", "fri 22:00-06:00")
        service.rules.set_open_hours("never")
        service.rules.delete_holiday("2031-01-01")
        service.rules.add_holidays(["2031-12-25"])
        service.lock.lock_down()
    target, told = bring_back(old)
    with connect(target, write=False) as service:
        assert {group.name: group.hours for group in service.rules.groups()} == {
            "default": "fri 22:00-06:00",
            "staff": "mon,tue,wed,thu,fri 10:00-18:00; hol 06:00-20:00",
        }
        assert service.lock.mode().lockdown and service.lock.mode().open_hours == "never"
        assert list(service.rules.holidays()) == ["2031-12-25"]
    assert all(word in told for word in ("cleaners", "staff", "open hours", "2031-01-01", "2031-12-25", "locked down"))


def test_a_deleted_holiday_that_only_shuts_people_out_comes_back(door, bring_back):
    with connect(door, write=True) as service:
        service.rules.add_holidays(["2031-01-01"])
        old = backup.back_up(door)
        service.rules.delete_holiday("2031-01-01")
    with connect(bring_back(old)[0], write=False) as service:
        assert list(service.rules.holidays()) == ["2031-01-01"]


@pytest.mark.parametrize(
    ("earlier", "later", "both"),
    [("fri 22:00-06:00", "fri 20:00-02:00", "fri 22:00-02:00"), ("mon 08:00-12:00", "mon 12:00-13:00", "never")],
)
def test_common_hours(earlier, later, both):
    assert str(common_hours(parse_hours(earlier), parse_hours(later))) == both


def test_a_new_card_gets_no_hold_and_is_told_of_open_hours_in_the_doors_zone(door, new):
    door.settings.write_text(TEMPLATE.replace('# time_zone = "Europe/Dublin"', 'time_zone = "Asia/Kathmandu"'))
    with opened(door) as store:
        store.rules.put(HOLD, ["boot", 1e9, time.time() + 36_000])
        store.rules.put("open hours", "mon 09:00-12:00")
    words = [str(backup.back_up(door)), "--key", "file", "--state", str(new.root)]
    told = CliRunner().invoke(restore_command, words, input=PASSPHRASE).output
    assert "hold-open" in told and "mon 09:00-12:00" in told and told.count("+05:45") == 3
    with opened(new) as store:
        assert store.rules.read().hold is None


@pytest.mark.parametrize(
    ("then", "since", "by_roster"),
    [("roster", "ban", False), ("ban", "roster", False), (None, "roster", True), ("roster", None, True)],
)
def test_a_ban_never_becomes_a_rosters_suspension(door, bring_back, then, since, by_roster):
    change(door, suspended=bool(then), suspended_by_roster=then == "roster")
    old = backup.back_up(door)
    change(door, suspended=bool(since), suspended_by_roster=since == "roster")
    restored = person(bring_back(old)[0])
    assert restored.suspended and restored.suspended_by_roster == by_roster


def test_a_ban_over_a_roster_suspension_of_the_first_release_holds(door, bring_back):
    change(door, suspended=True)
    with opened(door) as store:
        store.audit.append("suspended", store.people.named("p01").id, EventDetail(reason="by the roster: suspended"))
    old = backup.back_up(door)
    with connect(door, write=True) as service:
        service.people.amend(id_of(service, "p01"), {"suspended": True})
    with opened(bring_back(old)[0]) as store:
        assert RosterSuspensions(store).listed(store.people.named("p01"), None).suspended


def test_a_postponed_start_an_ended_consent_and_a_replaced_record_hold(door, bring_back):
    change(door, starts="2030-01-01", consent=Consent(time=1.0, by="root"), traits=["finger"], vault="first")
    old = backup.back_up(door)
    change(door, starts="2031-01-01", consent=None, vault="second")
    target, told = bring_back(old)
    restored = person(target)
    assert (restored.starts, restored.consent, restored.suspended) == ("2031-01-01", None, True)
    assert "p01 has enrolled again" in told


def test_the_time_the_failures_the_roster_and_the_pairing_hold(door, bring_back):
    old, anchor = backup.back_up(door), Anchor(2e9, "boot", 5.0)
    facts = {"failures": 7, "palm failures": 2, "wrong codes": 4.5, "panel key": b"sealed", ROSTER_USED: 1}
    facts |= {MARKED_BY_ROSTER: b"id1 id2", "pin failures of id1": 3}
    with opened(door) as store:
        store.rules.set_anchor(anchor)
        for fact in facts.items():
            store.database.set_fact(*fact)
    with opened(bring_back(old)[0]) as store:
        assert store.rules.anchor() == anchor and starting_groups(store) == []
        assert {name: store.database.fact(name) for name in facts} == facts


def test_stricter_settings_and_a_reverted_policy_hold(door, bring_back):
    template = door.settings.read_text()
    door.settings.write_text(template.replace("= 1e-5", "= 1e-3").replace("failures = 5", "failures = 2"))
    (door.root / SITE_POLICY).write_text("{}")
    old = backup.back_up(door)
    door.settings.write_text(template)
    (door.root / SITE_POLICY).unlink()
    target, told = bring_back(old)
    settings = read_settings(target.settings)
    assert (settings.recognition.false_accept_rate, settings.lockout.failures) == (1e-5, 2)
    assert not (target.root / SITE_POLICY).exists() and "policy" in told and "false_accept_rate" in told


def test_restoring_an_older_backup_first_forgets_nothing(door, drive, tmp_path):
    with connect(door, write=True) as service:
        service.rules.add_group("staff", "always")
        service.people.add("p02")
        later = backup.back_up(door).rename(tmp_path / "later")
        service.people.amend(id_of(service, "p02"), {"suspended": True})
        service.rules.change_group("staff", "mon 09:00-10:00")
    restore(door, drive, PASSPHRASE, "file", replace=True)
    restore(door, later, PASSPHRASE, "file", replace=True)
    with connect(door, write=False) as service:
        assert service.people.named("p02").suspended and service.rules.groups()[1].hours == "mon 09:00-10:00"


def test_a_clock_that_went_back_does_not_hide_the_newer_backup(door, drive, new, monkeypatch):
    change(door, suspended=True)
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: 1e9)
        backup.back_up(door)
    assert restore(new, min(drive.iterdir()), PASSPHRASE, "file").restricted == ["p01"]


def test_a_restore_mends_a_damaged_rule_and_says_so(door, drive):
    with opened(door) as store:
        store.database.run("INSERT INTO rules VALUES ('group default', x'00')")
    assert "group default" in restore(door, drive, PASSPHRASE, "file", replace=True).warnings[0]
    with opened(door) as store:
        assert store.rules.read().groups["default"].hours.unlimited


def test_the_ledgers_of_the_first_release_still_apply(new):
    done = restore(new, min((Path(__file__).parents[1] / "fixtures/backups-1").iterdir()), PASSPHRASE, "file")
    assert (done.revoked, done.restricted) == (["p01"], ["p02"]) and person(new, "p02").suspended
    assert "0.1.0" in done.warnings[0] and "mon 09:00-12:00" in done.kept[0]


@pytest.mark.parametrize("edited", [False, True])
def test_the_first_releases_settings_file_wins_over_a_backups_only_if_it_was_edited(door, new, edited):
    first = (Path(__file__).parents[1] / "fixtures/store-1/state/settings.toml").read_text()
    assert first != TEMPLATE
    initialise(new)
    new.settings.write_text(first.replace("gpio = 17", "gpio = 12") if edited else first)
    door.settings.write_text(TEMPLATE.replace("gpio = 17", "gpio = 16"))
    restore(new, backup.back_up(door), PASSPHRASE, "file", replace=True)
    assert read_settings(new.settings).pins.lock.gpio == (12 if edited else 16)
