"""Learn all that is needed of a video before the work, and refuse now what would fail later."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stylelab.media import ffmpeg, tracks
from stylelab.media.tracks import DAMAGED, HIDDEN, KEYFRAME, LOCAL, Track

Arguments = tuple[str | Path, ...]
Frame = re.Match[str]  # Of `tracks.FRAME`.
FPS = 24  # For sources that carry no timing.
JITTER = 0.25  # Seconds. A frame dated further back than this begins another recording.
LONGEST_PAUSE = 10  # Seconds. In a broadcast, FFmpeg too takes more for a new clock.
SAME_MOMENT = 0.0015  # Seconds. Muxers part two equal timestamps by a millisecond at most.
SPELLINGS = {"ycgco": "YCgCo", "ictcp": "ICtCp", "bt2020c": "BT.2020 constant luminance"}


class Video(NamedTuple):
    path: Path
    picture: Arguments  # The arguments that open the file and select this track.
    sound: Arguments  # Likewise, or none.
    first: dict[str, str]  # What `tracks.FRAME` finds of the first frame.
    stamps: np.ndarray  # The time that the decoder gives each frame, so that a lost one shows.
    times: list[float]  # When each frame is to start, then when the last one ends.
    track: Track  # Without its packets.
    interlaced: bool  # Whether some frame may be.
    transparent: bool


def decoder_options(picture: Track, container: str) -> str:
    """Start at the first keyframe, and keep what FFmpeg would drop."""
    skipped = np.argmax([packet.flags & KEYFRAME for packet in picture.packets])
    options = f"{LOCAL} -bsf:v noise=drop='lt(n,{skipped})'"
    if container == "mpegts":  # Or every frame would get the first one's pixel aspect.
        options += " -nofind_stream_info"
    if picture.packets[0].has_alpha:
        options += " -c:v libvpx-vp9" if "vp9" in picture.description else " -c:v libvpx"
    return options


def packets_are_frames(picture: Track, first: Frame, longest_pause: float) -> bool:
    """In an ordinary file they are, and it need not be decoded twice."""
    if first["scan"] != "P" and "h264" in picture.description:  # Each field may have its own.
        return False
    if any(packet.is_blank for packet in picture.packets):
        return False
    keyframes = [packet.time for packet in picture.packets if packet.flags & KEYFRAME]
    steps = np.diff(times := sorted(packet.time for packet in picture.packets))
    is_one_recording = keyframes == sorted(keyframes) and (steps < longest_pause).all()
    return bool(keyframes[:1] == times[:1] and is_one_recording and (steps > SAME_MOMENT).all())


def join_recordings(stamps: np.ndarray, length: float, pause: float) -> tuple[np.ndarray, str]:
    """Times from 0 at which each recording follows the last, and FFmpeg's expression for the
    shift of a sound packet: that of the first recording in which it carries on."""
    times, steps, shift = stamps - stamps[0], np.diff(stamps), "{}"
    for last in np.flatnonzero((steps < -JITTER) | (steps > length + pause)):
        own, end = times[last] - stamps[last], times[last] + length
        belongs = f"between(PTS*TB+{own},PREV_OUTPTS*TB-{JITTER},{end + 1})"
        shift = shift.format(f"if({belongs},{own},{{}})")
        times[last + 1 :] += end - times[last + 1]
    return times, shift.format(times[-1] - stamps[-1])


def spread_out(times: np.ndarray, length: float) -> list[float]:
    """Rising times, and then the end. Repeated ones are put evenly between their neighbours."""
    rises = np.diff(np.maximum.accumulate(times), prepend=-np.inf) > SAME_MOMENT
    numbers, moments = np.flatnonzero(rises), times[rises]
    end = moments[-1] + (len(times) - numbers[-1]) * length
    return np.interp(range(len(times) + 1), [*numbers, len(times)], [*moments, end]).tolist()


def open_tracks(path: Path, limit: int | None) -> tuple[Track, Track | None, str, list[Frame]]:
    """The picture, the sound, the container's name, and the first frame if it was decoded."""
    found, preamble, log = tracks.list_tracks(path, limit and limit + 1000)  # Some may be hidden.
    picture, sound = tracks.main_tracks(found, path)
    container = re.findall(r"Input #0, (\w+)", preamble)[0]
    if container not in tracks.BROADCASTS and tracks.is_cut_short(found, preamble):
        ending = tracks.list_tracks(path, None, "-sseof -10")[0] if limit else found
        if tracks.is_cut_short(ending, preamble):
            raise ValueError(f"{path}: {DAMAGED}")
    frames = list(tracks.FRAME.finditer(log)) if f"#0:{picture.number} -> #1:0" in log else []
    return picture, sound, container, frames


def decoded_frames(source: Arguments, last: float, limit: int | None, fault: str) -> list[Frame]:
    """Describe each frame by decoding it. Unless `limit` stops them, they must reach `last`."""
    count = f"-frames:v {limit + 1}" if limit else ""
    _, log = ffmpeg.run(*source, tracks.SHOW_FRAMES, count, "-f framecrc -", fault=fault)
    frames = list(tracks.FRAME.finditer(log))
    reached = max((int(frame["time"]) / 1e6 for frame in frames), default=-np.inf)
    if reached < last - SAME_MOMENT and len(frames) <= (limit or np.inf):
        raise ValueError(fault)
    return frames


def probe(path: Path, limit: int | None = None) -> Video:
    """A video's tracks and times. With a `limit`, only that many frames need be in the times."""
    picture, sound, container, frames = open_tracks(path, limit)
    pause = LONGEST_PAUSE if container in tracks.BROADCASTS else np.inf
    source = decoder_options(picture, container), "-i", path, f"-map 0:{picture.number}"
    shown = sorted(packet for packet in picture.packets if not packet.flags & HIDDEN)
    if frames and packets_are_frames(picture, frames[0], pause):
        stamps = np.array([packet.time for packet in shown[: limit and limit + 1]])
        stamps += int(frames[0]["time"]) / 1e6 - stamps[0]  # AVI only numbers its packets.
        length, interlaced = shown[-1].length, not re.search(": (vp|av1)", picture.description)
    else:
        last_but_one = min(packet.time for packet in shown[-2:])  # The very last may be torn.
        frames = decoded_frames(source, last_but_one, limit, f"{path}: {DAMAGED}")
        stamps = np.array([int(frame["time"]) / 1e6 for frame in frames])
        length = int(frames[-1]["length"]) / 1e6
        interlaced = any(frame["scan"] != "P" for frame in frames)
    first, track = frames[0].groupdict(), picture._replace(packets=[])
    if first["matrix"] not in ("", "unknown", "reserved"):  # The scaler cannot undo it.
        name = SPELLINGS.get(first["matrix"], first["matrix"])
        raise ValueError(f"{path}: the colour matrix {name} is unsupported; export it as BT.709")
    joined, shift = join_recordings(stamps, length or 1 / FPS, pause)
    times = spread_out(joined, length or 1 / FPS)
    in_step = f"{LOCAL} -bsf:a setts=ts='PTS+({shift})/TB' -i"
    audio = (in_step, path, f"-map 0:{sound.number}") if sound else ()
    alpha = shown[0].has_alpha or bool(re.match("yuva|gbrap|ya|a|...a", first["format"]))
    return Video(path, source, audio, first, stamps, times, track, interlaced, alpha)
