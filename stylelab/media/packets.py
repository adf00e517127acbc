"""Read a picture track's packets: list them without decoding, or decode them as a player does."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import av

from stylelab.media.timing import Clock
from stylelab.media.tracks import cut_short

MAX_FRAMES = 2_000_000
HEADER_BYTES = 16  # No compressed frame begins with this many zeros.

Span = tuple[float, float]  # When something begins, and how long it lasts.


@dataclass
class Listing:
    """What the packets say of a picture track."""

    spans: list[Span] = field(default_factory=list)  # Of the packets that are to be shown.
    count: int = 0
    first_key: int | None = None  # How many packets come before the first keyframe.
    first_frame: av.VideoFrame | None = None
    suspect: bool = False  # Whether some packet may well give no frame.
    ends_torn: bool = False  # Whether the file ends inside a packet, of any track.
    reached: float = 0  # When the longest track of any kind ends.

    def add(self, packet: av.Packet, span: Span | None) -> None:
        if self.first_key is None and packet.is_keyframe:
            self.first_key = self.count
        self.count += 1
        blank = not any(memoryview(packet)[:HEADER_BYTES])  # As in an unfinished download.
        self.suspect |= packet.is_corrupt or blank or span is None
        if span and not packet.is_discard:  # Trimming a clip on a phone leaves hidden frames.
            self.spans.append(span)


def span_of(item: av.Packet | av.VideoFrame, tick: float) -> Span | None:
    if item.pts is None:
        return None
    return item.pts * tick, (item.duration or 0) * tick


def frames_in(packet: av.Packet, decoder: Any) -> list[Any] | None:
    """None if the decoder rejects the packet. It can still go on with the next."""
    try:
        return decoder.decode(packet)
    except MemoryError:
        raise
    except av.FFmpegError:
        return None


def listing_of(box: Any, stream: Any, path: Path) -> Listing:
    """Only the first frame is decoded."""
    listing, clock = Listing(), Clock(stream)
    ticks = [float(track.time_base or 0) for track in box.streams]
    for packet in box.demux():
        is_picture = packet.stream is stream
        if is_picture:
            clock.shifted(packet)
        span = span_of(packet, ticks[packet.stream.index])
        if span:
            listing.reached = max(listing.reached, sum(span))
        if packet.size:
            listing.ends_torn = packet.is_corrupt
        if is_picture and packet.size:
            listing.add(packet, span)
        if is_picture and listing.first_frame is None:
            listing.first_frame = next(iter(frames_in(packet, stream) or []), None)
        if listing.count > MAX_FRAMES:
            raise ValueError(f"{path}: over {MAX_FRAMES:,} frames; split it")
    return listing


def decoder_for(stream: Any) -> Any:
    if "alpha_mode" in map(str.lower, stream.metadata):  # FFmpeg's own decoders drop it.
        return av.CodecContext.create("libvpx-vp9" if stream.name == "vp9" else "libvpx", "r")
    return stream


def decoded(stream: Any, skipped: int, path: Path) -> Iterator[av.VideoFrame]:
    """The frames, from packet number `skipped` on. Damage is passed over if the video recovers
    from it, or if it spoils the last frame alone."""
    decoder, clock = decoder_for(stream), Clock(stream)
    packets = map(clock.shifted, stream.container.demux(stream))
    # An empty packet ends the decoding, so only the last, which has no time, may pass.
    packets_to_decode = (packet for packet in packets if packet.size or packet.pts is None)
    rejected = 0
    for packet in islice(packets_to_decode, skipped, None):
        frames = frames_in(packet, decoder)
        if packet.size:
            rejected = rejected + 1 if frames is None else 0
        yield from frames or []
    if rejected > 1:
        raise cut_short(path)
