"""Chooses what holds the device key. On a Pi, a key file on the card is never the default."""

import click

from device.command_line import say, tell
from device.errors import DoorvaultError
from device.service.setup import move_key
from device.setup.answers import Answers, choose
from device.store.folder import Folder
from device.store.keys.chips import Otp
from device.store.keys.file import CHIPS, PROTECTION, best_source, source_of
from firmware_bridge import discovery

MEANINGS = {
    "tpm": "Seal it in the TPM, so that a stolen card is of no use",
    "otp": "Seal it under the Pi's one-time-programmable (OTP) key, so that a stolen card is of no use",
    "file": "Keep it in a file on the card. Whoever takes or finds the card has the key",
}


def default_source(folder: Folder) -> str:
    """The source to use when none is named and nobody is asked. A door that has a key file may go on with one."""
    source = best_source(tell)
    if source == "file" and discovery.attached().is_pi and not _has_key_file(folder):
        raise DoorvaultError(
            "on a Pi, the device key is not left on the card unless you add --key file; "
            "`doorvault setup` can put it in the OTP or a TPM"
        )
    return source


def check_answers(folder: Folder, answers: Answers) -> None:
    """Refuses answers that cannot be carried out. It changes nothing."""
    if answers.burn_otp and answers.key != "otp":
        raise DoorvaultError("--burn-otp needs --key otp")
    if answers.key == "otp" and Otp().is_blank():
        if not (answers.burn_otp or answers.attended):
            raise DoorvaultError("the OTP is blank, and writing its key is permanent: add --burn-otp to agree")
    elif answers.key in CHIPS and (obstacle := CHIPS[answers.key].obstacle()):
        raise DoorvaultError(obstacle)
    if not (answers.key or answers.attended or folder.key.exists()):
        default_source(folder)


def source_for_new_door(folder: Folder, answers: Answers) -> str:
    """A source that is ready to take the key."""
    if answers.key:
        return _named(answers.key, answers)
    return choose_source(folder, ask=answers.attended)


def choose_source(folder: Folder, *, ask: bool) -> str:
    """A source for a key that is about to be stored. The question comes only if the folder has no key yet."""
    if ask and not folder.key.exists() and (_chips_on_offer() or discovery.attached().is_pi):
        return _ask(keeping_file=False)
    return default_source(folder)


def review(folder: Folder, answers: Answers) -> None:
    """An existing key stays where it is, unless another source is named or chosen."""
    if answers.key and answers.key != source_of(folder.key):
        put_key_in(folder, _named(answers.key, answers))
    elif answers.key or not offer_move(folder, ask=answers.attended):
        say(PROTECTION[source_of(folder.key)])


def offer_move(folder: Folder, *, ask: bool) -> bool:
    """Offers to move a key file into a chip, if one could hold it. Returns whether the key was moved."""
    if source_of(folder.key) != "file" or not _chips_on_offer():
        return False
    tell("The device key is in a file on the card, and a chip could hold it instead.")
    if not ask:
        tell("To move it, run `doorvault device-key offer` on a terminal.")
    elif (source := _ask(keeping_file=True)) != "file":
        put_key_in(folder, source)
        return True
    return False


def put_key_in(folder: Folder, source: str) -> None:
    old = source_of(folder.key)
    move_key(folder, source)
    say(PROTECTION[source])
    if old == "file" != source:
        tell(
            "The bare key was overwritten, but a card can keep old blocks. To be sure, restore a backup on a new card."
        )
    if source != "file":
        tell("If this hardware dies, only a backup brings people back: see `doorvault backup setup`.")


def _has_key_file(folder: Folder) -> bool:
    try:
        return source_of(folder.key) == "file"
    except DoorvaultError:
        return False


def _chips_on_offer() -> list[str]:
    return [name for name, chip in CHIPS.items() if not chip.obstacle() or (name == "otp" and Otp().is_blank())]


def _named(source: str, answers: Answers) -> str:
    if source == "otp" and not _prepare_otp(agreed=answers.burn_otp):
        raise DoorvaultError("the OTP is still blank, so it cannot hold the device key")
    return source


def _ask(*, keeping_file: bool) -> str:
    chips = _chips_on_offer()
    for name, chip in CHIPS.items():
        if name not in chips and (chip.present() or not chips):
            tell(f"The {name.upper()} cannot be used: {chip.obstacle()}")
    default = "file" if keeping_file else next(iter(chips), None)
    while True:
        source = choose(
            "What should hold the device key?", {name: MEANINGS[name] for name in (*chips, "file")}, default
        )
        if source != "otp" or _prepare_otp(agreed=False):
            return source


def _prepare_otp(*, agreed: bool) -> bool:
    """Burns a key if the OTP is blank and that is agreed to. Returns False if it is left blank."""
    if Otp().is_blank():
        if not agreed:
            tell("The OTP can be read, and is blank. Writing its key is PERMANENT: it can never be changed or erased.")
            typed = click.prompt("Type yes to write it, or press Enter not to", "", show_default=False, err=True)
            if typed.strip().lower() != "yes":
                tell("Nothing was written.")
                return False
        Otp().burn()
        say("a random key was written to the OTP")
    return True
