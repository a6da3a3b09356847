"""What can be enrolled, and how many samples of it."""

from collections.abc import Mapping, Sequence

from device.errors import DoorvaultError
from device.schema.samples import DURESS, FACE, FINGER, FINGERS, PROOF, SECOND_FINGER
from device.traits.registry import TraitInfo, catalogue

TRAITS = tuple(dict.fromkeys((*FINGERS, FACE, *catalogue())))
"""The names under which samples can be enrolled, in the order in which they are shown."""
MOST_SAMPLES = 12


def about(trait: str) -> TraitInfo:
    if trait not in (*TRAITS, DURESS, PROOF):
        raise DoorvaultError(f"this door cannot enrol {trait}; it knows {', '.join(TRAITS)}")
    return catalogue()[FINGER if trait in (SECOND_FINGER, DURESS, PROOF) else trait]


def check_counts(samples: Mapping[str, Sequence[object]]) -> None:
    opening = [name for name, known in catalogue().items() if known.opens]
    if not {*opening, PROOF} & samples.keys():
        others = "".join(f", or pictures of a {name}" for name in opening if name != "finger")
        needed = f"{about('finger').fewest} or more touches of a finger{others}"
        raise DoorvaultError(f"a face or second finger is not enough; give {needed}")
    for trait, taken in samples.items():
        fewest, noun = about(trait).fewest, "touches" if about(trait).source == "reader" else "samples"
        if trait != PROOF and len(taken) < fewest:
            raise DoorvaultError(f"{trait} needs at least {fewest} {noun}, and has {len(taken)}")
        if len(taken) > MOST_SAMPLES:
            raise DoorvaultError(f"{trait} can have at most {MOST_SAMPLES} images, and has {len(taken)}")
