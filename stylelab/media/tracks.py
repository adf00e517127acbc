"""Ask FFmpeg what a file holds, and choose the picture and the sound that a player would."""

import math
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from stylelab.media.ffmpeg import NO_TAGS, running

BROADCASTS = ("mpegts", "mpeg", "ogg")  # These state no length, and may be cut and joined anywhere.
# Playlists are left out: they name other files and addresses for FFmpeg to open.
CONTAINERS = ",".join([*BROADCASTS, "mov,matroska,avi,flv,asf,mxf,dv,yuv4mpegpipe"])
LOCAL = f"-protocol_whitelist file -format_whitelist {CONTAINERS} -copyts -max_error_rate 1"
DAMAGED = "not a video or image, or damaged or cut short; copy or export it again"
# A muxer mends times that run backwards. Given a rising count for one, it leaves the other alone.
STORED_TIMES = "-bsf:v setts=pts='if(eq(PTS,NOPTS),DTS,PTS)':dts=N-2^30 -time_base 1:1000000"
# After any change to the dispositions, FFmpeg makes no track the default on its own.
LIST_PACKETS = f"-map 0:u -c copy -copyinkf {STORED_TIMES} -disposition -dub {NO_TAGS} -f framecrc"
SHOW_FRAMES = f"-vf settb=AVTB,sidedata=delete,showinfo=checksum=0 -fps_mode passthrough {NO_TAGS}"
PACKET = re.compile(r"(\d+), *\S+, *(\S+), *(\d+), *[1-9]\d*, (\w+)(?:, F=(\w+))?")
# Times are in microseconds. Another message can run into a colour tag, so names are spelt out.
FRAME = re.compile(
    r" pts: *(?P<time>\S+) .* duration: *(?P<length>\S+) .* fmt:(?P<format>\S+) cl:(?P<siting>\S+) "
    r"sar:(?P<pixel>\S+) s:(?P<width>\d+)x(?P<height>\d+) i:(?P<scan>\w)(?s:.*?)"
    r"color_space:(?P<matrix>unknown|reserved|ycgco|ictcp|bt2020c|smpte2085|chroma-derived|ipt|)"
    r"(?s:.*?)color_primaries:(?P<primaries>bt2020|smpte431|smpte432|)"
    r"(?s:.*?)color_trc:(?P<transfer>linear|smpte2084|arib-std-b67|)"
)
KEYFRAME, CORRUPT, HIDDEN = 1, 2, 4  # A packet's flags.


class Packet(NamedTuple):
    time: float
    length: float
    flags: int
    is_blank: bool  # All zeros, as in an unfinished download.
    has_alpha: bool  # In a second picture beside it, as WebM keeps it.


class Track(NamedTuple):
    number: int
    description: str  # Such as "Video: h264, yuv420p, 64x48 (default)", and any side data.
    packets: list[Packet]


def list_tracks(path: Path, most: int | None, seek: str = "") -> tuple[list[Track], str, str]:
    """A file's usable tracks, FFmpeg's preamble, and a log that shows the first frame."""
    packets = defaultdict(list)
    listing = f"{LIST_PACKETS} {f'-frames:v {most}' if most else ''} -flush_packets 0 -"
    outputs = f"{listing} -map 0:V:0? {SHOW_FRAMES} -frames 1 -f null -"
    with running(LOCAL, seek, "-threads 1 -i", path, outputs, fault=f"{path}: {DAMAGED}") as run:
        for line in map(bytes.decode, run.stdout):
            if match := PACKET.match(line):
                track, time, length, checksum, flags = match.groups("1")
                facts = int(flags, 16), checksum == "0x00000000", "BlockAdditional" in line
                packets[int(track)].append(Packet(int(time) / 1e6, int(length) / 1e6, *facts))
    numbers = re.findall(r"Stream #0:(\d+) -> #0", run.log)
    descriptions = re.findall(r"Stream #0:\d+: (.*(?:\n.*\] {5}.*)*)", run.log)
    if most and sum(text.startswith("Video") for text in descriptions) > 1:
        return list_tracks(path, None)  # FFmpeg stopped at the end of the shortest.
    tracks = [Track(int(numbers[i]), descriptions[i], packets[i]) for i in sorted(packets)]
    return tracks, run.preamble.replace(str(path), ""), run.log


def stored_size(track: Track) -> list[int]:
    return [int(side) for side in re.findall(r", (\d+)x(\d+)", track.description)[0]]


def rotation(track: Track) -> int:
    """The degrees by which FFmpeg turns the frames anticlockwise."""
    return sum(map(int, re.findall(r"rotation of (-?\d+)", track.description))) % 360


def main_tracks(tracks: list[Track], path: Path) -> tuple[Track, Track | None]:
    """The picture, and the sound if there is any."""

    def picture_rank(track: Track) -> tuple[int, ...]:
        is_thumbnail = track.description.startswith(("Video: mjpeg", "Video: png"))
        is_default = "(default)" in track.description
        return len(track.packets) > 1, is_default, not is_thumbnail, math.prod(stored_size(track))

    def sound_rank(track: Track) -> tuple[int, ...]:  # A broadcast lists a programme's together.
        return "(default)" in track.description, track.number > picture.number

    pictures = [track for track in tracks if re.match("Video(?!.*attached pic)", track.description)]
    if not pictures:
        raise ValueError(f"{path}: has no video in it; choose a file with pictures")
    picture = max(pictures, key=picture_rank)
    if math.prod(stored_size(picture)) > 8192 * 8192:
        raise ValueError(f"{path}: frames are over 8192 x 8192 pixels; export it smaller")
    sounds = [track for track in tracks if track.description.startswith("Audio")]
    return picture, max(sounds, key=sound_rank, default=None)


def is_cut_short(tracks: list[Track], preamble: str) -> bool:
    """Whether the file ends inside a packet, or well before the duration that it states."""
    durations = re.findall(r"\]   Duration: (\d+):(\d+):([\d.]+)", preamble)
    # The least, so that no tag which imitates that line gets a whole file refused.
    stated = min((3600 * int(h) + 60 * int(m) + float(s) for h, m, s in durations), default=0)
    ends = (packet.time + packet.length for track in tracks for packet in track.packets)
    is_torn = any(track.packets[-1].flags & CORRUPT for track in tracks)
    return is_torn or max(ends, default=0) < stated - 0.05
