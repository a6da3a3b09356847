"""Finds which way up the camera is mounted, and shows its view for aiming. No frame is stored."""

import select
import shutil
import sys

import click

from device.command_line import confirm, say, tell
from device.doctor.checks import CAMERA_SECONDS
from device.sensors.sources import make_camera
from device.settings import Camera
from device.setup.answers import Answers, choose
from device.setup.draft import Draft
from device.setup.terminal_pictures import frame_as_text
from device.traits.face.colour import is_blank
from firmware_bridge.base import opened

ROTATION_FRAMES = 3
FRAME_PAUSE_SECONDS = 0.2
ENTER_SCREEN, HOME, LEAVE_SCREEN = "\x1b[?1049h\x1b[2J", "\x1b[H", "\x1b[2J\x1b[?1049l"
"""The view is drawn on the terminal's alternate screen, which has no scrollback for it to stay in."""
TURNS = {
    "0": "The camera is upright",
    "90": "Heads point to the left of its picture",
    "180": "It is upside down",
    "270": "Heads point to the right of its picture",
}


def aim(draft: Draft, answers: Answers) -> None:
    if not answers.attended:
        if answers.rotation is None and draft.is_new:
            _detect(draft)
        return
    if not confirm("Aim the camera? Stand where people will, and look at it", draft.is_new):
        return
    if answers.rotation is None and not _detect(draft):
        tell("No face was seen, so the rotation could not be detected.")
        draft.set("camera", rotation=int(choose("Rotation", TURNS, str(draft.settings.camera.rotation))))
    if sys.stderr.isatty() and confirm("Show the camera's view here? Say no if this terminal is being recorded", True):
        _show_view(draft.settings.camera)


def _detect(draft: Draft) -> bool:
    from device.traits.face.rotation import detect_rotation  # dlib is slow to load

    camera = make_camera(draft.settings.camera.model_copy(update={"rotation": 0}))
    assert camera
    with opened(camera):
        for _ in range(ROTATION_FRAMES):
            frame = camera.frame(CAMERA_SECONDS)
            if not is_blank(frame) and (rotation := detect_rotation(frame)) is not None:
                draft.set("camera", rotation=rotation)
                say(f"the camera's rotation is {rotation}")
                return True
    return False


def _show_view(settings: Camera) -> None:
    camera = make_camera(settings)
    assert camera
    with opened(camera):
        click.echo(ENTER_SCREEN, nl=False, err=True)
        try:
            while not select.select([sys.stdin], [], [], FRAME_PAUSE_SECONDS)[0]:
                columns, lines = shutil.get_terminal_size()
                view = frame_as_text(camera.frame(CAMERA_SECONDS), columns, lines - 2)
                click.echo(f"{HOME}{view}\nPut the face in the middle, then press Enter.", nl=False, err=True)
            sys.stdin.readline()
        finally:
            click.echo(LEAVE_SCREEN, nl=False, err=True)
