"""All the operations that a caller can ask for, in groups."""

from device import names
from device.errors import DoorvaultError
from device.rpc.operations import Caller, Role, operation, parts_of
from device.service.backups import BackupOperations
from device.service.base import Host
from device.service.enrolment.operations import EnrolmentOperations
from device.service.fob_operations import FobOperations
from device.service.keys import KeyOperations
from device.service.lock import LockOperations
from device.service.log import LogOperations
from device.service.people import PeopleOperations
from device.service.policy import PolicyOperations
from device.service.roster import RosterOperations
from device.service.rules import RuleOperations
from device.service.site.link import SiteLinkOperations
from device.service.site.operations import SiteOperations
from device.service.visitors import VisitorOperations


class Service:
    """The door's administration, for one caller. Each operation is safe on any thread."""

    people: PeopleOperations
    enrolment: EnrolmentOperations
    fobs: FobOperations
    visitors: VisitorOperations
    roster: RosterOperations
    rules: RuleOperations
    lock: LockOperations
    log: LogOperations
    keys: KeyOperations
    policy: PolicyOperations
    backups: BackupOperations
    site: SiteOperations
    site_link: SiteLinkOperations

    def __init__(self, host: Host, caller: Caller) -> None:
        self._caller = caller
        for name, part in parts_of(Service).items():
            setattr(self, name, part(host, caller))

    @operation("viewer", "link", "site")
    def identify(self, account: str | None, role: Role) -> None:
        """Gives the name under which the caller's operations are logged, and gives up any rights beyond `role`."""
        if self._caller.role not in ("administrator", role):
            raise DoorvaultError(f"a caller with the role {self._caller.role} cannot take another")
        self._caller.account, self._caller.role = account and names.clean(account), role
