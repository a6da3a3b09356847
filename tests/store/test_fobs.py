"""Finding a fob's holder, by its number and by the hashes that version 0.1.0 stored."""

import pytest

from device.access.fob_numbers import FobNumber, presented_fob
from device.errors import DoorvaultError
from device.schema.fobs import FobFormat
from device.schema.profile import Person
from device.service.fobs import with_fob


def give(store, name, number, **how):
    with store.transaction():
        store.people.save(with_fob(store, store.people.named(name) or store.people.new(name), number, **how))


def holder(store, entry, **site):
    person = store.people.holder(entry, ["fob"], FobFormat(**site))
    return person and person.name


def test_a_person_has_several_fobs_and_each_has_one_holder(store):
    for number in ("9549657", "101:4711", "00:91:B7:59"):
        give(store, "p01", number)
    assert [fob.ending for fob in store.people.named("p01").fobs] == ["57", "11"]
    assert holder(store, "0009549657") == holder(store, "0006623847") == holder(store, FobNumber(9549657)) == "p01"
    assert holder(store, "0009549658") is holder(store, "01014711") is None
    with pytest.raises(DoorvaultError, match="already issued, to p01"):
        give(store, "p02", "145,46937")
    give(store, "p01", "101:4711", replace=True)
    give(store, "p02", "145,46937")
    assert (holder(store, "0009549657"), holder(store, "0006623847")) == ("p02", "p01")


def test_digits_are_never_tried_in_a_second_reading(store):
    give(store, "p01", "04:12:55:19")
    assert holder(store, "04125519") == holder(store, str(0x04125519)) == "p01"
    assert holder(store, "0004125519") is None
    give(store, "p02", "1193046")
    assert (holder(store, "00123456"), holder(store, "00123456", reader="hex")) == (None, "p02")


@pytest.mark.parametrize(
    ("written", "other"), [("145:46937", "14546937"), ("26:145:46937", "2614546937"), ("9549657.0", "95496570")]
)
def test_a_number_without_its_punctuation_is_another_fob(store, written, other):
    give(store, "p01", written)
    assert (holder(store, "0009549657"), holder(store, other)) == ("p01", None)
    give(store, "p02", other)
    assert (holder(store, written), holder(store, other)) == ("p01", "p02")


def test_a_fob_that_the_first_release_misread_on_azerty_goes_on_working(store):
    with store.transaction():
        store.people.save(Person(id="1", name="p01", added=0, fob=store.people.digest("04Q25B19")))
    sent = presented_fob("04A25B19", FobFormat(), us_keys="04Q25B19")
    assert holder(store, sent) == "p01"


@pytest.mark.parametrize("typed", ["0009549657", "09549657", "0091B759"])
def test_a_fob_of_the_first_release_is_known_in_every_writing(store, typed):
    with store.transaction():
        store.people.save(Person(id="1", name="p01", added=0, fob=store.people.digest(typed)))
    assert holder(store, typed) == holder(store, "145,46937") == holder(store, FobNumber(9549657)) == "p01"
    assert store.people.holder(typed, ["fob"], None).name == "p01", "even if the site's format is damaged"
    with pytest.raises(DoorvaultError, match="already issued, to p01"):
        give(store, "p02", "9549657")
    give(store, "p01", "9549657")
    assert len(store.people.named("p01").fobs) == 1
