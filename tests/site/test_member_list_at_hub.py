"""A roster, the alerts and the attendance report on a real hub that has no door of its own."""

from contextlib import closing

from device.alerts.files import AlertFiles
from device.links.alerts import Sender, fault_of
from device.links.daemon_client import link_service
from device.schema.events import EventDetail
from device.store.store import Store
from sim.hardware import Rig
from tests.links.receiver import Receiver


def test_a_hub_syncs_namesakes_and_reports_on_its_doors(site, tmp_path):
    (roster := tmp_path / "r.csv").write_text(
        "ID,Name,Group,Fob\n5,Sam Lee,members,9549657\n7,Sam Lee,makers,7654321\n"
    )
    with Receiver() as phone:
        site.command(site.hub, "alerts", "add", typed=phone.url("json"))
        site.command(site.hub, "roster", roster, "--apply")
        site.hub.settle()
        assert (site.names(site.street), site.names(site.workshop)) == (["Sam Lee"] * 2, ["Sam Lee"])

        site.street.stop()
        with site.street.folder.try_lock(), closing(Store(site.street.folder, writable=True)) as store:
            store.audit.append("granted", store.people.holder("0007654321", ["fob"], store.rules.fob_format()).id)
            store.audit.append("alarm", None, EventDetail(alarm="forced-open"))
        site.street.start()
        files, hub = AlertFiles(site.hub.folder), link_service(site.hub.folder, "alerts")
        sender = Sender(files, files.settings().destinations[0], hub)
        Rig.wait_until(lambda: sender.step(0) and "Door forced open" in phone.headlines(), what="the alert")
    assert fault_of(hub) is None and "Door forced open (street)" in [one["title"] for one in phone.accepted]
    assert ",Sam Lee,7," in site.command(site.hub, "attendance").stdout.splitlines()[1]
