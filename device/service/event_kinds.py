"""The kinds of event that the audit log can hold."""

from __future__ import annotations

from device.traits.registry import catalogue

BY_SUBJECT = {
    "entries": "granted refused unusable fault locked-out pin-typed exit duress trial-entry terminal terminal-declined",
    "the lock": "unlocked remote-refused hold-open hold-open-ended lockdown lockdown-ended standing-open locked-again",
    "alarms": "alarm alarm-cleared acknowledged record-unreadable log-damaged",
    "people": "added enrolling enrolled amended renamed suspended resumed revoked disclosed roster-synced",
    "consent, fobs and codes": "consent-given consent-ended fob-issued fob-withdrawn code-issued code-withdrawn",
    "rules": "group-added group-changed group-deleted holiday-added holiday-deleted open-hours",
    "the device": "created started ready stopped restart time-confirmed settings-changed policy-changed pairing paired",
    "backups and exports": "backup-downloaded backup-checked restored log-exported",
    "the console": "console-opened console-closed signed-in sign-in-refused admin-reset login-tied",
    "accounts": "account-set-up account-added account-removed password-changed token-issued token-revoked",
}


def known_kinds() -> set[str]:
    withdrawals = {f"{trait}-withdrawn" for trait in ("face", *catalogue())}
    return withdrawals.union(*map(str.split, BY_SUBJECT.values()))
