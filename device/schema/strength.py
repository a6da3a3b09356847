"""A vault's strength, as the time that breaking it takes."""

TRY_SECONDS = 42e-9
"""One cheap try on one x86 core. A strength of n bits is 2^n of them."""
UNITS = (
    ("billion years", 3.156e16),
    ("million years", 3.156e13),
    ("year", 3.156e7),
    ("month", 2.63e6),
    ("day", 86400),
    ("hour", 3600),
    ("minute", 60),
    ("second", 1),
)


def attack_time(bits: float, try_seconds: float = TRY_SECONDS) -> str:
    """Such as "3 days": rounded down, and to two significant digits."""
    seconds = 2**bits * try_seconds
    if seconds < 1:
        return "less than a second"
    unit, size = next((unit, size) for unit, size in UNITS if seconds >= size)
    count = int(seconds / size)
    count -= count % 10 ** max(len(str(count)) - 2, 0)
    return f"{count:,} {unit}{'s' if count > 1 and not unit.endswith('s') else ''}"


def strength_in_words(bits: int) -> str:
    return (
        f"A thief with this device and its key would need about {attack_time(bits)} on one processor core "
        f"to open their vault ({bits} bits, estimated)."
    )
