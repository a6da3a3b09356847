import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from device.errors import DoorvaultError
from device.recognition.attempt import LOOKS, Attempt
from device.recognition.record import Record
from device.recognition.setup import load_policy, load_recogniser, load_traits
from device.traits.base import Sample
from sim.bench.common import crowd, sets
from sim.bench.common.people import pair
from sim.bench.door import daemon, guided, ranking, visits
from sim.synthetic.prints import Finger

TRAITS = load_traits(None)
SUBJECTS = [[Sample(finger.impression(n)) for n in range(8)] for finger in map(Finger, range(3))]
SENSOR, PEOPLE = guided.Sensor("few", SUBJECTS), pair(SUBJECTS, [])


def cells(table):
    return [cell.strip() for cell in table.splitlines()[2].split("|")[1:-1]]


@pytest.fixture(scope="module")
def residents():
    return {n: guided.enrol(load_recogniser(None), SENSOR, n, person) for n, person in enumerate(PEOPLE[:2])}


def door_for(residents, policies):
    door = visits.Door(TRAITS, policies)
    for resident in residents.values():
        door.add(resident.name, resident.record)
    return door


@pytest.mark.parametrize(("sample", "people"), [(None, 3), (2, 2)])
def test_bench_door_counts_every_visit(monkeypatch, sample, people):
    monkeypatch.setattr(sets, "with_windows", lambda *_: {"few": SUBJECTS})
    enrolments, outcomes, false_accepts = visits.report(None, [4], None, None, sample)
    assert cells(enrolments)[:4] == ["few", *[str(people)] * 3]
    assert cells(outcomes)[:3] == ["few", "4", str(5 * people)] and float(cells(outcomes)[3].rstrip("%")) > 60
    assert cells(outcomes)[-2:] == ["0", f"0 of {2 * people}"] and f"0 of {2 * people * 3} " in false_accepts


def test_a_stranger_gets_as_many_looks_as_at_the_daemon(residents, monkeypatch):
    offered, offer = [], Attempt.offer

    def counting(attempt, trait, sample, *flags):
        offered.append(sample)
        return offer(attempt, trait, sample, *flags)

    monkeypatch.setattr(Attempt, "offer", counting)
    decision = door_for(residents, [load_policy()]).visit(0, SUBJECTS[2][2:4], None)
    assert decision.verdict.person is None and sum(sample is not None for sample in offered) == LOOKS


def test_each_half_is_judged_by_its_own_policy_and_only_accepted_visits_update_records(residents):
    shipped = load_policy()
    refuses_all = shipped.model_copy(update={"operating_points": shipped.operating_points[:1]})
    door = door_for(residents, [shipped, refuses_all])
    tally = visits.visit_all(door, PEOPLE, residents, "")
    assert tally.visits == 10 and 3 <= tally.with_second_touch <= 5
    assert [door.records[one.name] != one.record for one in residents.values()] == [True, False]


def test_guided_enrolment_takes_another_touch_for_a_blank_one_and_does_not_visit_with_it():
    touches = [Sample(np.full((480, 400), 255, np.uint8)), *SUBJECTS[0][1:]]
    (person,), recogniser = pair([touches], []), load_recogniser(None)
    resident = guided.enrol(recogniser, guided.Sensor("one", [touches]), 0, person)
    assert not guided.enrols_unguided(recogniser, person) and resident.touches >= 4
    assert len(resident.visits) == 8 - resident.touches and all(touch is not touches[7] for touch, _ in resident.visits)


def test_guided_enrolment_on_a_small_sensor_takes_eight_touches_and_keeps_every_visit():
    small = guided.Sensor("small", sets.through_window(SUBJECTS, (192, 192)), SUBJECTS)
    resident = guided.enrol(load_recogniser(None), small, 0, pair(small.subjects, [])[0])
    assert resident.touches >= 8 and len(resident.visits) == 5


def test_the_crowd_is_kept_and_its_repeats_share_no_salt(tmp_path, monkeypatch):
    monkeypatch.setattr(crowd, "DISTINCT", 2)
    first, again = (
        [Record.unpack(packed) for _, packed in crowd.records(4, [], TRAITS, tmp_path / "crowd")] for _ in range(2)
    )
    assert len({record.person for record in first}) == len({record.lock.salt for record in first}) == 4
    assert [record.parts for record in again] == [record.parts for record in first[:2]] * 2


def test_a_file_that_is_no_crowd_is_left_alone(tmp_path):
    (tmp_path / "notes").write_text("my notes")
    with pytest.raises(DoorvaultError, match="not a file of generated people"):
        crowd.records(2, [], TRAITS, tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "my notes"


def test_the_index_table_counts_touches_at_each_size():
    table = ranking.report({"few": SUBJECTS}, crowd.records(5, [], TRAITS, None), [2, 5], None)
    assert "of 5" in table and cells(table)[:3] == ["Whole image", "3", "9"] and cells(table)[-1] == "100.0%"


def test_memory_counts_a_child_process_and_its_libraries_once(monkeypatch):
    holder = "import sys; held = b'x' * 50_000_000; print(flush=True); sys.stdin.read()"
    with subprocess.Popen([sys.executable, "-c", holder], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        assert child.pid in daemon._family(os.getpid())
        # A live process's size changes between readings, so all three are given the first.
        monkeypatch.setattr(Path, "read_text", cache(Path.read_text))
        (alone, _), (summed, together) = daemon._memory_mb([child.pid]), daemon._memory_mb([child.pid, child.pid])
    assert 50 < alone < 100 and summed == pytest.approx(2 * alone) and 100 < together < summed - 1
