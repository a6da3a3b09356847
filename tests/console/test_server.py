"""The console as a process of its own."""

import http.client
import re
import ssl
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

from sim.simulated_door import DOORVAULT
from tests.console.lookups import everyone, named


def command(web, *arguments, **more):
    line = [*DOORVAULT, "--state", web.folder.root, *arguments]
    return subprocess.run(line, capture_output=True, text=True, **more)


def listening_on(port):
    """proc_net(5): addresses in hex, and state 0A for listening."""
    return re.findall(rf" (\w{{8}}):{port:04X} \S+ 0A ", Path("/proc/net/tcp").read_text())


def test_it_stays_on_loopback_and_loads_no_image_code(web, launch, capfd):
    address = urlsplit(launch("--state", web.folder.root, "console", "--port", 0, PYTHONPROFILEIMPORTTIME="1"))
    assert (address.scheme, listening_on(address.port)) == ("http", ["0100007F"])
    connection = http.client.HTTPConnection("127.0.0.1", address.port)
    token = web.accounts.issue_token(web.door, "script", "viewer", "owner").token
    connection.request("GET", "/api/people", headers={"Authorization": f"Bearer {token}"})
    assert connection.getresponse().status == 200
    imported = set(re.findall(r"\| +(\w+)$", capfd.readouterr().err, re.M))
    assert "flask" in imported and not imported & {"numpy", "numba", "cv2", "PIL"}
    assert "choose another" in command(web, "console", "--port", str(address.port)).stderr


def test_opened_it_speaks_tls_under_its_certificates_names(web, launch):
    assert "PEM" in command(web, "console", "open", "--certificate", "-", input="rubbish").stderr
    assert command(web, "console", "open", "--name", "door.test").returncode == 0
    pem = web.folder.root / "console.pem"
    assert pem.stat().st_mode & 0o077 == 0
    port = urlsplit(launch("--state", web.folder.root, "console", "--port", 0)).port
    assert listening_on(port) == ["00000000"]

    def sign_in(host):
        connection = http.client.HTTPSConnection("localhost", port, context=ssl.create_default_context(cafile=pem))
        headers = {"Host": host, "Origin": f"https://{host}", "Content-Type": "application/x-www-form-urlencoded"}
        connection.request("POST", "/sign-in", f"name=owner&password={web.password}", headers)
        return connection.getresponse()

    assert "Secure" in sign_in(f"door.test:{port}").getheader("Set-Cookie")
    assert sign_in("other.test").status == 400
    assert command(web, "console", "close").returncode == 0 and not pem.exists()


def test_the_roster_command_previews_before_it_applies(web, tmp_path):
    (table := tmp_path / "roster.csv").write_text("member,name\n1,p01\n")
    assert "1 would change" in command(web, "roster", table).stdout and everyone(web.door) == []
    assert "1 changed" in command(web, "roster", table, "--apply").stdout and named(web.door, "p01")["member"] == "1"
