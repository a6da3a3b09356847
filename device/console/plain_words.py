"""The service's messages as a page shows them. They are written for the command line, and often name a command."""

import re

from device.console.wording import sentence, trait

ASK = "ask whoever looks after the device"
REWORDED = {
    r"until `doorvault lockdown --end`": "until the lockdown is ended",
    r", with `doorvault lockdown --end`": "",
    r"`lockdown --end` ends that": "an owner can end that on the Door page",
    r"`doorvault log --kind duress` says who.*": "the log says who",
    r"`doorvault log[^`]*` (?=shows|says whose)": "the log ",
    r"`doorvault log verify` says which": "“Check for tampering” says which",
    r"(?:, or see|: see) `doorvault clock[^`]*`": f", or {ASK} to set the clock",
    r"not used until `doorvault models fetch`": "not used until face recognition is installed on the device",
    r"and `doorvault models fetch`": "and face recognition, which is installed on the device",
    r"run `doorvault models fetch`": f"{ASK} to install the face models",
    r"see `doorvault fob-format`": "see “How this site reads fob numbers”, on any person's page",
    r"with `doorvault fob-format`": "under “How this site reads fob numbers”, on any person's page",
    r"check `doorvault keyholders`": "check them under Schedules",
    r"`doorvault site run` must be running there and here": "check its power and its network",
    r"(\w+) it on the device, with `[^`]*`": rf"{ASK} to \1 it there",
    r"only with `doorvault alerts add`": "only on the device",
    r"get a code with `doorvault admin reset NAME`": "ask an owner to set a new one",
    r"add --keep to change their record.*": "load their page again",
    r"to put a new door in its place, add --replace": "to put a new door in its place, use Manage on its card",
    r" \(--[^)]*\)": "",
    r"^(finger2?|duress|proof)(?: image \d+)?: ": r"the \1: ",
}
COMMAND = re.compile(r"`(sudo |doorvault |systemctl |timedatectl )|sudo doorvault| --[a-z]")
CLAUSE = re.compile(r"(?<=[;:.]) ")


def plainly(message: str) -> str:
    """A sentence with no command in it. A command that has no wording of its own above is left to the installer."""
    for pattern, words in REWORDED.items():
        message = re.sub(pattern, words, message)
    if COMMAND.search(message):
        clauses = CLAUSE.split(message)
        first = next(at for at, clause in enumerate(clauses) if COMMAND.search(f" {clause}"))
        cause = " ".join(clauses[:first]).removesuffix("On the device, run:").rstrip(";:. ")
        message = f"{cause or 'this cannot be done from the console'}; {ASK}"
    if re.match("the (duress|proof):|.*finger2", message):
        message = trait(message)
    return sentence(message) + ("" if message.endswith((".", "?", "…")) else ".")
