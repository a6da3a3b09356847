import http.client
import socket

from prometheus_client.parser import text_string_to_metric_families

from device.links.metrics import Tally
from device.schema.events import Event
from firmware_bridge.base import Input
from sim.hardware import Rig
from sim.synthetic.prints import Finger
from tests.console.lookups import id_of

wait_until = Rig.wait_until


def scrape(port):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=20)
    try:
        connection.request("GET", "/metrics")
        return connection.getresponse().read().decode()
    except ConnectionRefusedError:
        return ""
    finally:
        connection.close()


def value(port, name, **labels):
    samples = [sample for family in text_string_to_metric_families(scrape(port)) for sample in family.samples]
    return next((s.value for s in samples if (s.name, s.labels) == (f"doorvault_{name}", labels)), None)


def test_visits_times_and_faults_are_counted(premises, links, port):
    def await_value(wanted, name, **labels):
        wait_until(lambda: value(port, name, **labels) == wanted, what=f"{name} {labels} to be {wanted}", pause=0.1)

    with premises.service() as door:
        door.people.add("Zoë Counted")
        code = door.people.issue_code(id_of(door, "Zoë Counted"))
    links.start(metrics={"port": port})
    await_value(1, "ready")
    assert value(port, "visits_total", result="granted", method="keypad") == 0

    premises.type(code)
    visit = premises.visit([Finger(1).impression(0), Finger(1).impression(1)])
    premises.rig.set(Input.TAMPER, True)
    await_value(1, "alarm", alarm="tamper")
    premises.rig.set(Input.TAMPER, False)
    await_value(0, "alarm", alarm="tamper")
    assert value(port, "alarms_raised_total", alarm="tamper") == 1
    assert value(port, "visits_total", result="granted", method="keypad") == 1
    assert value(port, "visits_total", result="refused", method="biometric") == 1
    assert value(port, "decision_seconds_sum", result="refused") == visit["ms"] / 1000
    assert value(port, "decision_seconds_count", result="granted") == 0
    assert "Counted" not in scrape(port)

    premises.stop()
    await_value(0, "up")
    premises.open()
    await_value(1, "events_total", kind="started")
    assert value(port, "visits_total", result="granted", method="keypad") == 1
    assert links.stop() == 0


def test_a_port_that_is_taken_is_named(premises, links):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        links.start(metrics={"port": taken.getsockname()[1]})
        assert links.process.wait(60) == 1
    assert "cannot listen on 127.0.0.1" in links.output.read_text()


def test_terminal_requests_are_counted_apart_from_visits():
    tally, head = Tally(), {"seq": 1, "time": "", "timestamp": 0.0, "person": None, "person_id": None}
    tally.count(Event(**head, kind="terminal", use="login", granted=False, ms=40))
    read = tally.registry.get_sample_value
    assert read("doorvault_terminal_requests_total", {"use": "login", "result": "refused"}) == 1
    assert read("doorvault_visits_total", {"result": "refused", "method": "biometric"}) == 0
