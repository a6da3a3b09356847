"""The page of a site's doors, and what every page says about the site."""

from contextlib import suppress
from dataclasses import dataclass, field

from flask import Blueprint, g, render_template, request
from werkzeug.exceptions import HTTPException

from device.console import door_api, site_api
from device.console.context import door
from device.console.guards import allow
from device.errors import DoorvaultError
from device.rpc.operations import AccountRole
from device.schema.site import DoorInfo, SiteInfo

pages = Blueprint("site", __name__)


@dataclass(frozen=True)
class SiteSummary:
    """This console's part in a site, and the doors that have not confirmed a removal."""

    info: SiteInfo = field(default_factory=lambda: SiteInfo(role=None))
    doors: list[str] = field(default_factory=list)
    """On a hub, the names of all doors, its own first."""
    unconfirmed: list[str] = field(default_factory=list)

    @property
    def is_hub(self) -> bool:
        return self.info.role == "hub"

    @property
    def joined(self) -> bool:
        return self.info.role == "door"


@pages.app_template_global()
def this_site() -> SiteSummary:
    """A page that follows a form waits for connected doors. One that reports an outage of the daemon says nothing."""
    if "site" not in g:
        g.site = SiteSummary()
        with suppress(DoorvaultError, HTTPException):
            if g.get("caller") and (info := site_api.site()).role:
                follows_form = bool(g.get("waiting_notice")) and "X-Live" not in request.headers
                g.site = SiteSummary(info, door().site.door_names(), door().site.unconfirmed(wait=follows_form))
    return g.site


@pages.app_template_global()
def may_change(role: AccountRole) -> bool:
    """Whether the caller has this role, on a console where people, groups and accounts can be changed."""
    return bool(g.caller.may(role)) and not this_site().joined


@pages.app_template_global()
def other_doors() -> list[DoorInfo]:
    return [one for one in site_api.site_doors() if not one.is_hub] if this_site().is_hub else []


@pages.get("/doors")
@allow("viewer")
def doors() -> str:
    return render_template("doors.html", doors=site_api.site_doors(), groups=door_api.groups(), mode=door().lock.mode())
