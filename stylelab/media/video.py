"""Decode a video to upright sRGB frames."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np
from torch import Tensor

from stylelab.media import colour, ffmpeg, pixels
from stylelab.media.probe import SAME_MOMENT, Video
from stylelab.media.tracks import DAMAGED, rotation, stored_size
from stylelab.ops.resize import Shape

HD = 720  # Players take untagged video of this many rows or more as BT.709.
TURNED_CHROMA = {90: ":in_chroma_loc=bottom", 180: ":in_h_chr_pos=256", 270: ":in_chroma_loc=top"}
EVERY_FRAME = f"{ffmpeg.NO_TAGS} -fps_mode passthrough -enc_time_base 1:1000000"
TIME_THEN_PIXELS = "-stats_mux_pre pipe:1 -stats_mux_pre_fmt {pts} -flush_packets 1 -f rawvideo -"


def filters(video: Video, shape: Shape) -> str:
    """Deinterlace, resize, convert to sRGB, and put a frame of another shape between black bars."""
    first, (height, width) = video.first, shape
    own_height, own_width = int(first["height"]), int(first["width"])
    wider = f"(dar/{float(Fraction(first['pixel']) or 1) * own_width / own_height})"
    # Shapes within 3% of each other, as 1080 and 1088 rows, get no bars.
    columns = f"max(1,round({width}*if(lt({wider},0.97),{wider},1)))"
    rows = f"max(1,round({height}/if(gt({wider},1.03),{wider},1)))"
    guess = "bt709" if stored_size(video.track)[1] >= HD else "bt601"
    matrix = guess if first["matrix"] in ("unknown", "reserved") else "auto"
    siting = first["siting"].replace("unspecified", "auto")
    tags = f"in_color_matrix={matrix}:in_chroma_loc={siting}"
    if siting == "left":  # FFmpeg turns the chroma upright, and not its tag.
        tags += TURNED_CHROMA.get(rotation(video.track), "")
    steps = [f"scale=w='{columns}':h='{rows}':eval=frame:{ffmpeg.SCALER}:{tags}"]
    if video.interlaced and min(own_height, own_width) >= 8:  # It needs a few rows of each field.
        steps.insert(0, "bwdif=mode=send_frame:deint=interlaced")
    if to_srgb := colour.to_srgb(first["primaries"], first["transfer"]):
        steps += ["format=gbrap16le", to_srgb]
    steps.append("format=rgba" if video.transparent else "format=rgb24")
    return ",".join([*steps, f"pad={width}:{height}:-1:-1:black@0:eval=frame"])


def decode(video: Video, shape: Shape) -> Iterator[Tensor]:
    """One frame for each of the video's times. Where one is lost, the one before stays on show."""
    count, last, damaged = 0, len(video.times) - 2, f"{video.path}: {DAMAGED}"
    options = f"-vf {filters(video, shape)} {EVERY_FRAME} -frames:v {last + 1} {TIME_THEN_PIXELS}"
    levels = np.empty((*shape, 4 if video.transparent else 3), np.uint8)
    with ffmpeg.running(*video.picture, options, fault=damaged) as process:
        for time in process.stdout:
            while 0 < count < last and video.stamps[count] + SAME_MOMENT < int(time) / 1e6:
                count += 1
                yield pixels.to_tensor(levels)
            previous, levels = levels, np.empty_like(levels)
            if process.stdout.readinto(levels) < levels.size:
                break  # It was killed, which the block's end reports.
            if (count := count + 1) <= last:
                yield pixels.to_tensor(levels)
    if count < max(1, last):
        raise ValueError(damaged)
    is_torn = count > last > 0 and "corrupt decoded frame" in process.log  # As broadcasts may end.
    yield pixels.to_tensor(previous if is_torn else levels)
