"""The stored counts of failed touches."""

import pytest

from device import settings
from device.daemon.lockouts import Lockouts
from device.schema.decisions import AttemptOptions
from device.store.database import StoreFault
from device.store.folder import Folder
from device.store.store import Store


def test_a_grant_that_cannot_be_logged_does_not_clear_the_count(tmp_path):
    store = Store.create(Folder(tmp_path))
    store.database.set_fact("failures", 4)
    lockouts = Lockouts(store.database, settings.Lockout(), [])
    with pytest.raises(StoreFault), store.transaction():
        lockouts.save(AttemptOptions(), granted=True)
        raise StoreFault("the disk is full")
    with store.transaction():
        lockouts.save(AttemptOptions(), granted=False)
    assert store.database.fact("failures") == 4
    store.close()
