"""Short ways to call the service with a person's name, as the command line does."""


def id_of(door, name):
    return door.people.named(name).id


def everyone(door):
    return door.people.find().people


def enrol(door, name, samples, **request):
    """Enrols a new or a known person. Samples that hold a proof keep the present record."""
    known = door.people.named(name)
    request |= {"name": name, "person_id": known and known.id, "keep": "proof" in samples}
    return door.enrolment.from_samples(request, samples)
