"""The way into recognition, for the daemon, `replay`, `key` and the benchmarks alike."""

from collections.abc import Mapping, Sequence

from device.fusion.policy import Policy
from device.recognition.attempt import Attempt, Security
from device.recognition.enroller import Enroller
from device.recognition.gallery import Gallery
from device.recognition.opening import Opened
from device.recognition.record import Record
from device.recognition.rule_selector import RuleSelector
from device.recognition.slots import Traits
from device.schema.decisions import AttemptOptions
from device.schema.enrolment import RecordOptions
from device.schema.samples import Sample


class Recogniser:
    """Holds everyone's records in memory, begins attempts on them, and makes new ones."""

    def __init__(self, traits: Traits, policy: Policy, far: float, strict: bool = False) -> None:
        self.traits, self.policy, self.far, self.strict = traits, policy, far, strict
        self.rules = RuleSelector(policy)
        self.gallery = Gallery(traits)
        self.enroller = Enroller(traits, self.gallery_of, strict)
        self._galleries = {traits.primary: self.gallery}

    def add(self, person: str, packed: bytes) -> None:
        """Adds or replaces. Raises DoorvaultError for a record that cannot be read, and keeps everyone else."""
        self.remove(person)
        record = Record.unpack(packed)
        self.gallery_of(record.primary).add(person, record)

    def remove(self, person: str) -> None:
        for gallery in self._galleries.values():
            gallery.remove(person)

    def gallery_of(self, primary: str) -> Gallery:
        """The people whose vaults this trait opens."""
        if primary not in self._galleries:
            self._galleries[primary] = Gallery(self.traits.with_primary(primary))
        return self._galleries[primary]

    def attempt(self, options: AttemptOptions | None = None) -> Attempt:
        options = options or AttemptOptions()
        theirs = (name for name, gallery in self._galleries.items() if options.only in gallery.records)
        gallery = self.gallery_of(options.primary or next(theirs, self.traits.primary))
        return Attempt(gallery, self.rules, Security(self.far, self.strict), options)

    def check(self, trait: str, sample: Sample) -> dict[str, float]:
        """The sample's quality. Raises Unusable, with advice, for one that enrolment would refuse."""
        return self.traits[trait].appraise(self.traits.extract(trait, sample))

    def coverage(self, touches: Sequence[Sample]) -> dict[str, float]:
        return self.traits.key.coverage(self.traits.extract_for_enrolment(self.traits.primary, touches))

    def enrol(
        self,
        person: str,
        samples: Mapping[str, Sequence[Sample]],
        options: RecordOptions | None = None,
        earlier: Opened | None = None,
    ) -> bytes:
        """A new record, which is not yet added. `earlier` is the person's present record, if it is to carry over."""
        return self.enroller.enrol(person, samples, options or RecordOptions(), earlier).pack()
