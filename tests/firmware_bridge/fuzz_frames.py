"""Fuzz the frame parser and the image assembly: `pip install atheris`, then

python tests/firmware_bridge/fuzz_frames.py -max_total_time=60
"""

import sys

import atheris

with atheris.instrument_imports(include=["firmware_bridge"]):
    from firmware_bridge.ef01.frames import PREFIX, Frame, Kind, Noise, Parser
    from firmware_bridge.ef01.upload import ImageAssembler

SHAPES = [(4, 4), (2, 6)]


def stream(source):
    """Raw bytes mixed with valid and torn frames, as a fuzzer seldom hits on a checksum."""
    wire = b""
    while source.remaining_bytes():
        payload = source.ConsumeBytes(source.ConsumeIntInRange(1, 256)) or b"\0"
        frame = Frame(source.PickValueInList(list(Kind)), payload).encode()
        wire += source.PickValueInList([payload, PREFIX + payload, frame, frame[: len(payload)]])
    return wire


def check(data):
    source = atheris.FuzzedDataProvider(data)
    step = source.ConsumeIntInRange(1, 300)
    wire = stream(source)
    cut, whole = Parser(), Parser()
    items = [item for at in range(0, len(wire), step) for item in cut.feed(wire[at : at + step])] + cut.flush()
    assert items == whole.feed(wire) + whole.flush()

    assembly, at = ImageAssembler(SHAPES), 0
    for item in items:
        assert isinstance(item, Noise) or wire.startswith(item.encode(), at)
        at += item.length if isinstance(item, Noise) else len(item.encode())
        assembly.add(item)
        if isinstance(item, Frame) and item.kind is Kind.LAST_DATA:
            image = assembly.finish()
            assert image is None or image.shape in SHAPES
    assert at == len(wire)


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
