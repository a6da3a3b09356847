"""The steps of set-up that touch no wire: the face models, backups, alerts and the console."""

import sys
from pathlib import Path

import click

from device.alerts import sending
from device.backup import create as backups
from device.backup.plan import Plan
from device.command_line import ask_unseen, confirm, say, tell
from device.console import server
from device.console.accounts import Accounts
from device.errors import DoorvaultError
from device.files import read_text, write_private
from device.schema.events import Kind
from device.service.alerts import AlertSetup
from device.service.connect import connect
from device.settings import read_settings
from device.setup.answers import Answers, ask
from device.setup.terminal_pictures import qr_as_text
from device.store.folder import Folder
from device.traits.face import models

CONSOLE_PORT = 8420
"""The port of doorvault-console.service."""


def check_answers(answers: Answers) -> None:
    """Refuses answers that cannot be carried out. It changes nothing."""
    if answers.backup_passphrase_file:
        if not answers.backup:
            raise DoorvaultError("--backup-passphrase-file needs --backup")
        _secret(answers.backup_passphrase_file)
    elif answers.backup and not answers.attended:
        raise DoorvaultError("--backup needs --backup-passphrase-file, as nobody is asked")
    if answers.alert_url_file:
        sending.service_of(_secret(answers.alert_url_file))
    if answers.models not in (None, "download", "none") and not Path(answers.models).is_dir():
        raise DoorvaultError("--models is download, none or a folder that holds the files")


def install_models(folder: Folder, answers: Answers) -> None:
    def install(answer: str) -> None:
        if answer != "none":
            tell("Installing the face models.")
            models.fetch(folder.models, None if answer == "download" else Path(answer))
            say(f"the face models are in {folder.models}")

    if answers.models:
        install(answers.models)
    elif answers.attended and read_settings(folder.settings).camera.kind != "none" and models.lacking(folder.models):
        ask("Face models (download, a folder that holds them, or none)", "download", install)


def set_up_backups(folder: Folder, answers: Answers) -> None:
    def back_up_to(destination: Path) -> None:
        file = answers.backup_passphrase_file
        passphrase = _secret(file) if file else ask_unseen("A passphrase for the backups", twice=True)
        say(f"wrote {backups.set_up(folder, destination, passphrase, keep=keep, same_disk=answers.backup_same_disk)}")
        tell("Keep the passphrase away from the door. It is not stored, and without it no backup opens.")

    plan = Plan.load(folder.backup_plan)
    keep = plan.keep if plan else backups.KEEP
    if answers.backup:
        back_up_to(answers.backup)
    elif plan:
        say(f"backups go to {plan.destination}")
    elif answers.attended:
        tell("Without a nightly backup, a dead card means enrolling everyone again.")
        question = "A folder on another drive for backups (Enter to skip)"
        ask(question, "", lambda answer: back_up_to(Path(answer)) if answer else None)


def set_up_alerts(folder: Folder, answers: Answers) -> None:
    def add(url: str) -> None:
        with connect(folder, write=True) as door:
            say(f"alerts go to {alerts.add(door, url, '', False, ()).service}; `doorvault alerts test` tries it")

    alerts = AlertSetup(folder)
    known = alerts.describe().destinations
    if answers.alert_url_file:
        add(_secret(answers.alert_url_file))
    elif known:
        say(f"alerts go to {', '.join(one.service for one in known)}")
    elif answers.attended:
        tell("Alarms can go to a phone or an e-mail address, such as ntfys://ntfy.sh/TOPIC: docs/guide/alerts.md")
        ask(
            "An Apprise URL for alerts, which is not shown (Enter to skip)",
            "",
            lambda url: add(url) if url else None,
            secret=True,
        )


def set_up_console(folder: Folder, answers: Answers) -> None:
    """Ends with the console's link, and on a door without accounts the code that makes its first owner."""
    certificate, wanted = server.certificate_file(folder), answers.console
    if not wanted and answers.attended and not certificate.exists():
        wanted = "open" if confirm("Open the console to the local network, over TLS, for phones?", True) else None
    with connect(folder, write=True) as door:
        if wanted == "open" and not certificate.exists():
            pem = server.self_signed([])
            door.log.note(Kind.CONSOLE_OPENED, ", ".join(server.inspect(pem)[0]))
            write_private(certificate, pem)
        elif wanted == "closed" and certificate.exists():
            certificate.unlink()
            door.log.note(Kind.CONSOLE_CLOSED)
        has_accounts = Accounts(folder).accounts() or folder.site_accounts.exists()
        code = None if has_accounts else Accounts(folder).new_code(door, None)
    page = f":{CONSOLE_PORT}/{'set-up' if code else ''}"
    if certificate.exists():
        hosts, fingerprint = server.inspect(certificate.read_bytes())
        link = f"https://{[*hosts, 'localhost'][0]}{page}"
        if sys.stderr.isatty():
            click.echo(qr_as_text(link), err=True)
        tell(f"A browser may warn of the certificate. Its SHA-256 fingerprint is {fingerprint}")
    else:
        link = f"http://127.0.0.1{page}"
        tell("The console is open to this machine only. `doorvault console open` opens it to phones.")
    say(f"console: {link}")
    if code:
        say(f"one-time code: {code}")
        tell("The code makes the first owner, within an hour. `doorvault admin reset` prints another.")


def _secret(path: Path) -> str:
    """Secrets come from files, since an argument would reach sudo's log and the shell's history."""
    return read_text(path, limit_mb=1).strip()
