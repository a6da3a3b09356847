"""A site's hub is installed, and a door joins it."""

from tests.arm.cards import INSTALL_SECONDS
from tests.arm.door import Door
from tests.arm.machine import wait_until

ON_THE_SECOND_DOOR = "runuser -u doorvault -- /opt/doorvault/current/bin/doorvault --state /var/lib/second-door"


def test_a_hub_runs_its_broker_under_its_units_and_a_door_joins(cards):
    with cards.machine("hub", cards.installed()) as machine:
        machine.boot(network="open")
        # Everything but the build is purged, which saves compiling it again.
        machine.run("""
            cp -al /opt/doorvault /root/built
            /root/present/deploy/install.sh --uninstall --purge
            mv /root/built /opt/doorvault
            (. /root/present/deploy/install.sh && make_user)
            chown -R doorvault: /opt/doorvault/current/numba""")
        assert "make the site" in machine.run("/root/present/deploy/install.sh --hub", timeout=INSTALL_SECONDS)
        assert machine.attempt("systemctl is-active nats-server.service").out == "inactive\n"

        (hub := Door(machine)).command("site create --listen 127.0.0.1:4222")
        machine.run(f"""
            install -d -o doorvault -g doorvault -m 700 /var/lib/second-door
            install -o doorvault -m 600 /root/present/deploy/hub-settings.toml /var/lib/second-door/settings.toml
            NUMBA_CACHE_DIR=/var/cache/doorvault {ON_THE_SECOND_DOOR} init""")
        machine.run(f"{ON_THE_SECOND_DOOR} site join", hub.command("site invite workshop"))
        machine.start(f"{ON_THE_SECOND_DOOR} site run >/run/second-door.txt 2>&1")
        wait_until(lambda: "up to date" in hub.command("site doors | grep ^workshop || true"), "the door to join", 600)
        assert hub.unit("doorvault-site", "ActiveState") == "active"
        assert "Traceback" not in machine.run("journalctl --boot --unit 'doorvault*'; cat /run/second-door.txt")
        print(machine.run("nats-server --version"))
