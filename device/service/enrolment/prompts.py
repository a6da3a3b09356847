"""What a person is told during an enrolment, at the command line and in the console."""

from device.schema.samples import DURESS, PROOF
from device.service.enrolment.traits import about

SHIFTS = ("a little higher", "a little lower", "a little to the left", "a little to the right")
POSES = ("Look at the camera.", "Turn the head slightly to the left.", "Turn the head slightly to the right.")
FIRST_TOUCH = {
    "finger": "Touch the sensor, with the middle of the fingertip flat on the glass.",
    "finger2": "Touch the sensor with the second finger, flat on the glass.",
    DURESS: "Touch the sensor with the duress finger: one that is never used by mistake.",
    PROOF: "Touch the sensor with a finger that is already enrolled.",
}
STAGE_PROMPTS = {
    "save": "Making the vault…",
    "trial": "Saved. Now try it, as at any visit. The door stays locked.",
    "trial new": "Saved. Now try the new finger, as at any visit. The door stays locked.",
    "trial again": "Once more: with the other finger at a strict door, else the same.",
    "trial missed": "Saved, but not recognised at the trial.",
    "done": "Enrolled, and recognised at the trial.",
    "failed": "Nothing was saved.",
}


def prompt(trait: str, taken: int, primary: str) -> str:
    """`primary` is the trait that opens their present record."""
    if trait == PROOF and primary != "finger":
        trait = primary
    if trait == "face":
        return POSES[taken % len(POSES)]
    if trait not in FIRST_TOUCH:
        return ("Once more. " if taken else "") + about(trait).prompt
    if not taken:
        return FIRST_TOUCH[trait]
    if trait == PROOF:
        return "Touch once more: with the other finger at a strict door, else the same."
    return f"Lift the finger, and touch again {SHIFTS[(taken - 1) % len(SHIFTS)]}."
