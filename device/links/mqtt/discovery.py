"""The entities that Home Assistant is told of: home-assistant.io/integrations/mqtt/#mqtt-discovery."""

import json
from importlib.metadata import version
from typing import Any

from device.links.mqtt.messages import ACCESS, SILENT
from device.settings import Settings
from device.settings.links import Mqtt

# Home Assistant notes when a ticket came, and says with each command how long it has held it. See commands.py.
KEEP_TICKET = "{{ {'ticket': value, 'ticket_received': now().timestamp()} | to_json }}"
SHOW_TICKET = (
    "{{ {'command': value, 'ticket': this.attributes.get('ticket', ''),"
    " 'held': now().timestamp() - this.attributes.get('ticket_received', 0)} | to_json }}"
)

Entity = dict[str, Any]


def announcements(settings: Settings, mqtt: Mqtt) -> dict[str, str]:
    """Payloads by topic. An empty one withdraws an entity that earlier settings may have announced."""
    if not mqtt.discovery_prefix:
        return {}
    node, software = f"doorvault_{mqtt.id}", {"sw_version": version("doorvault")}
    shared = {
        "device": {"identifiers": [node], "name": mqtt.name or mqtt.id, "model": "doorvault", **software},
        "origin": {"name": "doorvault", **software},
    }
    return {
        f"{mqtt.discovery_prefix}/{component}/{node}/{name}/config": (
            json.dumps(entity | shared | {"unique_id": f"{node}_{name}"}) if wanted else ""
        )
        for component, name, wanted, entity in _entities(settings, mqtt)
    }


def _entities(settings: Settings, mqtt: Mqtt) -> list[tuple[str, str, object, Entity]]:
    pins = settings.pins
    watched = {"state_topic": mqtt.topic("state"), "availability_topic": mqtt.topic("availability")}

    def sensor(name: str, title: str, device_class: str, wanted: object, test: str = "", **more: str) -> Any:
        template = f"{{{{ 'ON' if {test or f'{name!r} in value_json.alarms'} else 'OFF' }}}}"
        entity = {"name": title, "device_class": device_class, "value_template": template, **more}
        return "binary_sensor", name, wanted, watched | entity

    lock = watched | {
        "name": "Lock",
        "value_template": "{{ value_json.lock }}",
        "command_topic": mqtt.topic("command"),
        "command_template": SHOW_TICKET,
        "json_attributes_topic": mqtt.topic("ticket"),
        "json_attributes_template": KEEP_TICKET,
    }
    which = {
        "json_attributes_topic": mqtt.topic("state"),
        "json_attributes_template": "{{ {'alarms': value_json.alarms} | to_json }}",
    }
    # It has no availability: coming back from "unavailable" would look to an automation like the last event again.
    access = {"name": "Access", "state_topic": mqtt.topic("event"), "event_types": ACCESS}
    return [
        # A lock entity always has buttons, so a lock that takes no commands is shown as a sensor.
        ("lock", "lock", pins.lock and mqtt.remote_unlock, lock),
        sensor("lock", "Lock", "lock", pins.lock and not mqtt.remote_unlock, "value_json.lock == 'UNLOCKED'"),
        sensor("door", "Contact", "door", pins.door, "value_json.door_open"),
        sensor("alarm", "Alarm", "problem", True, "value_json.alarms", **which),
        sensor("forced-open", "Forced open", "safety", pins.door and settings.door.forced_open_alarm),
        sensor("held-open", "Held open", "problem", pins.door),
        sensor("tamper", "Tamper", "tamper", pins.tamper),
        sensor("fire", "Fire", "safety", pins.fire),
        sensor("lockdown", "Lockdown", "problem", True),
        sensor(SILENT, "Duress", "safety", True, f"value_json.{SILENT}"),
        ("event", "access", True, access),
    ]
