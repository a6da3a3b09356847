"""The alarms that a door can raise. Those of a desk or an auxiliary trait are named after it, and are not listed."""

INSTALLER = "Tell whoever looks after the device."
GUESSING = "Go and look: someone may be trying to get in."
ADVICE = {
    "duress": (
        "Someone used their duress finger",
        "They may be in danger. The log says who. Acknowledge it afterwards.",
    ),
    "fire": ("The fire alarm's input is active", "Follow your fire plan. A cut wire also causes this."),
    "forced-open": ("The door was forced open", "Go and look, or send someone. This clears when the door shuts."),
    "tamper": ("The controller's case is open", "Go and look: someone may be tampering with it."),
    "held-open": ("The door has been open too long", "Go and shut it."),
    "store": ("The door cannot write its log, so it lets nobody in", f"Its card may be full or worn. {INSTALLER}"),
    "panel": ("The access panel is not connected, so nobody is let in", f"Check its wires. {INSTALLER}"),
    "reader": ("The fingerprint reader is not working", "Check its cable and power. Fobs and codes still work."),
    "recognition": (
        "Fingers cannot be recognised just now",
        "The door is trying to mend this. Fobs and codes still work.",
    ),
    "reader-covered": ("Something is on the fingerprint reader", "Wipe the glass dry."),
    "clock": ("The door does not know the time", "People with set hours are refused. Connect it to the network."),
    "hub": ("This door has lost touch with its hub", "It goes by what it last knew. Check the network and the hub."),
    "records": ("Some people's fingerprints cannot be read", "The log says whose. Enrol them again."),
    "rules": ("Some hours or holidays are damaged", "Set them again under Schedules."),
    "settings": ("The settings file has a fault", f"The last good settings are in use. {INSTALLER}"),
    "camera": ("The camera is not working", "Check its cable. A good touch still opens the door."),
    "keypad": ("The keypad is not connected", "Plug it in again."),
    "fob-reader": ("The fob reader is not connected", "Plug it in again."),
    "wiegand": ("The fob reader is not working", "Check its wires and power."),
    "backup": (
        "The nightly backups are failing",
        "Check that their drive is plugged in, and download one under Settings.",
    ),
    "fob-pin-guessing": ("Many wrong PINs were typed after one fob", "The log says whose. Ask whether it is lost."),
    "finger-guessing": ("Many touches in a row were refused", GUESSING),
    "code-guessing": ("Many wrong codes were typed", GUESSING),
    "fob-guessing": ("Many unknown fobs were tried", GUESSING),
}
"""A title and advice for each alarm, the most urgent first."""
