"""The console's accounts as an item. They stay in files, which the console reads without any key."""

import json

from device.store.folder import Folder


def hub_accounts(folder: Folder) -> bytes:
    """The accounts without the API tokens, which work only where they were made. A damaged file gives none."""
    try:
        return json.dumps(json.loads(folder.accounts.read_bytes())["accounts"], sort_keys=True).encode()
    except (OSError, ValueError, KeyError, TypeError):
        return b"{}"
