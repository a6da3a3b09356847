"""Options that name image files."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from device.errors import DoorvaultError
from device.schema.samples import DURESS, PROOF, Sample
from device.service.enrolment.traits import MOST_SAMPLES, TRAITS

FINGERS = ("finger", "finger2", DURESS)
FEWEST_TO_DOUBT_A_TAG = 3
"""One touch says too little about a finger's ridge spacing."""


class ImageLists(click.Command):
    """Lets a trait's flag take several values, so that a shell's `--finger a/*.png` works."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spread: list[str] = []
        flag, flags = None, "|".join((*TRAITS, DURESS, PROOF))
        for argument in args:
            if argument.startswith("-"):
                flag = match[1] if (match := re.fullmatch(rf"(--(?:{flags}))(=.*)?", argument)) else None
            elif flag and spread[-1] != flag:
                spread.append(flag)
            spread.append(argument)
        return super().parse_args(ctx, spread)


def images_options(**texts: str) -> Callable[[Any], Any]:
    """One for each of `texts`, and for each auxiliary trait."""
    further = {trait: f"Samples of the {trait}: see docs/guide/traits.md." for trait in TRAITS if trait not in texts}

    def decorate(command: Any) -> Any:
        for trait, text in reversed((texts | further).items()):
            command = click.option(f"--{trait}", multiple=True, type=Path, metavar="IMG...", help=text)(command)
        return command

    return decorate


def read_files(files: Mapping[str, Sequence[Path]], dpi: float | None) -> dict[str, list[Sample]]:
    from device.inputs.images import read_sample

    for trait, paths in files.items():
        if len(paths) > MOST_SAMPLES:
            raise DoorvaultError(f"{trait} can have at most {MOST_SAMPLES} images, and has {len(paths)}")
    # One file named three times is one touch.
    read = {trait: [read_sample(path, dpi) for path in dict.fromkeys(paths)] for trait, paths in files.items() if paths}
    if dpi is None:
        for trait in FINGERS:
            _check_tags(trait, read.get(trait, ()))
    return read


def _check_tags(trait: str, samples: Sequence[Sample]) -> None:
    """Image editors often write 300 dpi into a file, whatever the scanner's resolution was."""
    unusual = [one for one in samples if 300 <= one.dpi <= 400 or one.dpi >= 750]
    if len(unusual) < FEWEST_TO_DOUBT_A_TAG:
        return
    from device.traits.finger.spacing import tag_is_doubtful

    if tag_is_doubtful(unusual):
        raise DoorvaultError(
            f"the {trait} images are tagged {unusual[0].dpi:g} dpi, but their ridge spacing suggests about 500: "
            "give the true resolution with --dpi"
        )
