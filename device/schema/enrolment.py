"""What an enrolment is asked to do, and how it stands."""

from pydantic import Field

from device.schema.decisions import Outcome
from device.schema.events import Walked
from device.schema.message import Message, Secret, Seen
from device.schema.people import PersonChanges, SavedPerson


class EnrolmentRequest(Secret):
    """Who is to be enrolled, and how. Give the ID of a person, or the name of a new one."""

    person_id: str | None = None
    name: str = ""
    replace: bool = False
    """Allows a person who is already enrolled to be enrolled afresh, with a new secret."""
    keep: bool = False
    """The person first opens their present record. Its secret, and all that is not given anew, then carry over."""
    changes: PersonChanges = PersonChanges()
    pin: str | None = None
    """The present PIN, if `keep` needs it."""
    new_pin: str | None = None
    card: str | None = None
    """For this and `new_pin`, None leaves things as they are and an empty text removes them."""
    seen: Seen | None = None


class RecordOptions(Secret):
    """What a new record holds besides its traits."""

    pin: str | None = None
    card: tuple[int, int] | None = None
    keep_card: bool = True
    """Without a new card, the present record's card carries over."""


class NewRecord(Secret):
    """A packed record; or else the ID of the person who has already enrolled one of its fingers."""

    packed: bytes = b""
    duplicate_of: str | None = None


class SampleReport(Message):
    """How good one sample of an enrolment was, and how many there are so far."""

    taken: int
    needed: int
    quality: float
    minutiae: int | None = None
    area: int | None = None
    coverage: dict[str, int | float] | None = None
    """For a finger, how much of it the touches so far show between them."""


class Trial(Walked):
    """How the trial entry after an enrolment went."""

    outcome: Outcome
    reason: str | None


class Enrollee(Message):
    """The person who is being enrolled. A new one has no ID until the enrolment is saved."""

    id: str | None
    name: str


class EnrolmentState(Message):
    """How an enrolment at the sensors stands. A stage is a trait, "proof", "save", "trial", "done" or "failed"."""

    person: Enrollee
    stages: list[str]
    stage: str
    preview: str | None
    """The trait whose camera is to be shown."""
    prompt: str
    advice: str | None
    """What went wrong in the latest step."""
    paused: bool
    """The next step should wait for the administrator."""
    taken: dict[str, list[SampleReport]] = Field(default_factory=dict)
    without_face: bool
    skippable: bool = False
    """The enrolment can go on without this stage's trait."""
    trial: Trial | None
    saved: SavedPerson | None

    @property
    def over(self) -> bool:
        return self.stage in ("done", "failed")
