"""The jobs to which an API token can be limited."""

from typing import Literal, NamedTuple

Job = Literal["roster", "log", "people", "visitors", "unlock"]


class JobRights(NamedTuple):
    """What a job is, the role that it needs, and the API's operations that it may call, by their names in OpenAPI."""

    summary: str
    role: Literal["viewer", "enroller", "owner"]
    operations: tuple[str, ...]


JOBS: dict[Job, JobRights] = {
    "roster": JobRights("sync the roster", "owner", ("sync_roster", "sync_roster_file")),
    "log": JobRights("read the log and attendance", "viewer", ("events", "event", "attendance")),
    "people": JobRights("read the list of people", "viewer", ("people", "person", "export_people")),
    "visitors": JobRights("add and list visitors", "enroller", ("visitors", "add_visitor")),
    "unlock": JobRights("unlock once", "enroller", ("unlock",)),
}
