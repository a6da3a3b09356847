import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from firmware_bridge.ef01.frames import PREFIX, Frame, Kind, Noise, Parser
from firmware_bridge.ef01.upload import ImageAssembler, unpack

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
frames = st.builds(Frame, st.sampled_from(Kind), st.binary(min_size=1, max_size=256))
torn = st.builds(lambda frame, keep: frame.encode()[:-2][:keep], frames, st.integers(1, 300))
streams = st.lists(frames.map(Frame.encode) | torn | st.binary(max_size=20) | st.just(PREFIX), max_size=8).map(b"".join)


def parse(data, step=None):
    parser, step = Parser(), step or len(data) + 1
    return [item for at in range(0, len(data), step) for item in parser.feed(data[at : at + step])] + parser.flush()


def data_frames(data, size):
    return [
        Frame(Kind.DATA if at + size < len(data) else Kind.LAST_DATA, data[at : at + size])
        for at in range(0, len(data), size)
    ]


def upload(assembly, wire):
    for item in parse(wire):
        assembly.add(item)
    return assembly.finish()


def test_gen_img_is_spelt_as_in_the_manual():
    assert Frame(Kind.COMMAND, b"\x01").encode() == bytes.fromhex("ef01 ffffffff 01 0003 01 0005")


def test_the_left_pixel_is_the_high_nibble():
    assert unpack(b"\x0f\x81\xff", width=4).tolist() == [[0, 255, 136, 17]]


@seeded
@given(st.lists(frames, max_size=5), st.integers(1, 300))
def test_frames_survive_any_cutting_of_the_stream(sent, step):
    assert parse(b"".join(frame.encode() for frame in sent), step) == sent


@seeded
@given(streams, st.integers(1, 300))
def test_every_byte_is_in_a_frame_or_counted_as_noise(data, step):
    items, at = parse(data, step), 0
    for item in items:
        assert isinstance(item, Noise) or data.startswith(item.encode(), at)
        at += item.length if isinstance(item, Noise) else len(item.encode())
    assert at == len(data)
    assert items == parse(data)


@seeded
@given(frames, st.integers(0, 10_000), frames)
def test_a_flipped_bit_costs_that_frame_alone(first, bit, second):
    damaged = bytearray(first.encode())
    damaged[bit // 8 % len(damaged)] ^= 1 << bit % 8
    assert parse(bytes(damaged) + second.encode()) == [Noise(len(damaged)), second]


@seeded
@given(torn, frames)
def test_a_torn_frame_does_not_swallow_the_next(stump, frame):
    assert parse(stump + frame.encode()) == [Noise(len(stump)), frame]


@seeded
@given(st.lists(st.lists(st.tuples(st.integers(0, 700), st.integers(1, 100)), max_size=3), min_size=1, max_size=4))
def test_lost_bytes_never_make_a_wrong_image(losses_of_each_upload):
    data = np.random.default_rng(0).bytes(512)
    assembly = ImageAssembler([(32, 32)])
    for losses in [*losses_of_each_upload, []]:
        wire = bytearray(b"".join(frame.encode() for frame in data_frames(data, 32)))
        for at, count in losses:
            del wire[at : at + count]
        if (image := upload(assembly, bytes(wire))) is not None:
            break
    assert np.array_equal(image, unpack(data, 32))


def test_half_of_a_large_image_is_not_taken_for_a_small_one():
    half = data_frames(bytes(288 * 256 // 2), 128)[:144]
    assert upload(ImageAssembler([(288, 256), (192, 192)]), b"".join(frame.encode() for frame in half)) is None
