"""Reads people and events from the door's service, in the form in which the API shows them."""

from device.schema.events import LogQuery


def everyone(door):
    return [person.as_json() for person in door.people.find().people]


def named(door, name):
    return door.people.named(name).as_json()


def id_of(door, name):
    return door.people.named(name).id


def logged(door, after=0, kind=None):
    return [event.as_json() for event in door.log.read(LogQuery(after=after, kinds=[kind] if kind else []))]
