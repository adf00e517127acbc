"""Make a track's timestamps run forwards, as a player does."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import av
import numpy as np

FPS = 24  # For sources that carry no timing.
JITTER = 0.25  # Seconds. A keyframe dated further back than this begins another recording.
LONGEST_PAUSE = 10  # Seconds. In a broadcast format, FFmpeg too takes more for a new clock.
SAME_MOMENT = 0.0015  # Seconds. Muxers part two equal timestamps by a millisecond at most.


def is_broadcast(box: Any) -> bool:
    """Whether the format, like a transport stream, may be cut and joined anywhere."""
    return bool(box.format.flags & av.format.Flags.ts_discont.value)


class Clock:
    """Shifts one track's packets, so that each of several joined recordings follows the last.

    `choose` is given the shift that would close the gap, and returns the one to use.
    """

    def __init__(self, stream: Any, choose: Callable[[float], float] = float) -> None:
        self.tick = float(stream.time_base)
        self.longest_pause = LONGEST_PAUSE if is_broadcast(stream.container) else math.inf
        self.choose = choose
        self.shifts = [0.0]  # Seconds, for each recording so far.
        self.latest = -math.inf  # When the latest packet so far begins.
        self.length = 0.0  # How long that one lasts.
        self.last_dts: int | None = None  # Unlike the times of showing, these come in order.

    def jumps_at(self, packet: av.Packet, time: float) -> bool:
        # Other packets are stored out of order, but no keyframe is shown before what it follows.
        if packet.is_keyframe and time < self.latest - JITTER:
            return True
        if packet.dts is None or self.last_dts is None:
            return False
        return (packet.dts - self.last_dts) * self.tick > self.length + self.longest_pause

    def follow(self, packet: av.Packet, stated: float) -> None:
        if self.jumps_at(packet, stated + self.shifts[-1]):
            self.shifts.append(self.choose(self.latest + self.length - stated))
            self.latest = -math.inf
        self.last_dts = packet.dts
        time = stated + self.shifts[-1]
        if time > self.latest:
            self.latest = time
            self.length = (packet.duration or 0) * self.tick

    def shifted(self, packet: av.Packet) -> av.Packet:
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is None:
            return packet
        if not packet.is_discard:
            self.follow(packet, stamp * self.tick)
        packet.pts = stamp + round(self.shifts[-1] / self.tick)
        return packet


def are_apart(times: Sequence[float]) -> bool:
    return bool((np.diff(times) > SAME_MOMENT).all())


def spread_out(times: Sequence[float | None], length: float) -> list[float]:
    """Rising times for these frames, and then the end. A frame whose time is missing, repeated
    or out of order is put evenly between its neighbours; a last one lasts for `length`."""
    numbers, moments = [0], [times[0] or 0.0]
    for number, time in enumerate(times):
        if time is not None and time > moments[-1] + SAME_MOMENT:
            numbers.append(number)
            moments.append(time)
    end = moments[-1] + (len(times) - numbers[-1]) * length
    return np.interp(range(len(times) + 1), [*numbers, len(times)], [*moments, end]).tolist()
