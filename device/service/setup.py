"""Making a state folder, and moving its key."""

import socket

from device.files import write_private
from device.rpc.client import lock_or_dial
from device.settings import TEMPLATE, read_settings
from device.store.folder import Folder
from device.store.keys.file import load_key, save_key
from device.store.store import Store


def initialise(folder: Folder, key_source: str = "file") -> bool:
    """Makes whatever is missing, so it also finishes an interrupted run. Returns whether the door is new."""
    folder.make()
    new = not folder.database.exists()
    with lock_or_dial(folder) as way:
        if not folder.settings.exists():
            write_private(folder.settings, TEMPLATE.encode())
        if not isinstance(way, socket.socket):
            Store.create(folder, key_source).close()
    read_settings(folder.settings)
    return new


def move_key(folder: Folder, key_source: str) -> None:
    """The key itself stays the same, so a running daemon is not disturbed."""
    folder.require()
    with lock_or_dial(folder):
        Store(folder, writable=False).close()  # Only the key that opens the store is worth moving.
        save_key(folder.key, load_key(folder.key), key_source)
