"""Small videos whose frames can be told apart by their brightness, and ways to spoil them."""

from fractions import Fraction

import av
import numpy as np

import stylelab

RATE = 10
STEP = 10  # Grey levels between one frame and the next.


def numbered(numbers, shape=(48, 64)):
    return [np.full((*shape, 3), 20 + STEP * number, np.uint8) for number in numbers]


def numbers_in(source, **how):
    frames = stylelab.read_frames(source, **how)
    return [round((255 * float(frame.mean()) - 20) / STEP) for frame in frames]


def add_picture(container, arrays, codec="libx264", options=None, start=0, **settings):
    """Adds the track, and returns its packets."""
    stream = container.add_stream(codec, RATE, options or {})
    stream.cctx.height, stream.cctx.width, _ = arrays[0].shape
    for name, value in settings.items():
        setattr(stream if name == "disposition" else stream.cctx, name, value)
    packets = []
    for number, array in enumerate(arrays):
        frame = av.VideoFrame.from_ndarray(array, "rgb24")
        frame.pts, frame.time_base = round(start * RATE) + number, Fraction(1, RATE)
        packets += stream.encode(frame)
    return packets + stream.encode(None)


def add_tone(container, seconds, hz=440, codec="aac", rate=48_000, layout="mono", start=0, onset=0):
    """Adds the track, which is silent for `onset` seconds, and returns its packets."""
    stream = container.add_stream(codec, rate, layout=layout)
    t = np.arange(round(seconds * rate)) / rate
    wave = (0.5 * np.sin(2 * np.pi * hz * t) * (t >= onset)).astype(np.float32)
    chunk = av.AudioFrame.from_ndarray(wave[None], "flt", "mono")
    chunk.sample_rate, chunk.pts = rate, round(start * rate)
    return stream.encode(chunk) + stream.encode(None)


def mux(container, packets):
    container.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))


def record(path, arrays, tone=None, start=0, **picture):
    with av.open(str(path), "w") as container:
        packets = add_picture(container, arrays, start=start, **picture)
        if tone is not None:
            packets += add_tone(container, **{"seconds": len(arrays) / RATE, "start": start} | tone)
        mux(container, packets)
    return path


def joined(path, *parts):
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    return path


def spoil(path, kind, which, filler=b"\xff"):
    """Overwrite a slice of the "video" or "audio" packets in an MP4."""
    data = bytearray(path.read_bytes())
    with av.open(str(path)) as container:
        for packet in [packet for packet in container.demux(**{kind: 0}) if packet.size][which]:
            data[packet.pos : packet.pos + packet.size] = filler * packet.size
    path.write_bytes(data)
    return path
