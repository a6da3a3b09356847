"""The silent alarm. It is stored, so that it stands until it is acknowledged, whatever happens to the power."""

from device.schema.events import Kind
from device.store.audit import Audit
from device.store.database import Database


class Duress:
    """Whether the duress alarm stands."""

    def __init__(self, database: Database, audit: Audit) -> None:
        self._database = database
        self._audit = audit

    @property
    def raised(self) -> bool:
        return bool(self._database.fact("duress"))

    def raise_for(self, person: str | None) -> None:
        self._database.set_fact("duress", 1)
        self._audit.append(Kind.DURESS, person)

    def clear(self) -> None:
        self._database.set_fact("duress", 0)
