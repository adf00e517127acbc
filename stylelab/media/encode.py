"""Write frames as a video that plays anywhere, with the source's timing and sound."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import accumulate, chain, islice
from pathlib import Path

import numpy as np
from PIL import GifImagePlugin, Image
from torch import Tensor

from stylelab.media import ffmpeg
from stylelab.media.clips import Clip
from stylelab.media.files import FOLDER, PathLike, check_output, kind_of, writing
from stylelab.media.pixels import on_white, to_pil

KINDS = (".mp4", ".webm", ".gif", FOLDER)
CODECS = {
    ".mp4": "-c:v libx264 -crf 17 -preset fast -bf 0 -c:a aac -b:a 192k -movflags +faststart",
    ".webm": "-c:v libvpx-vp9 -crf 24 -b:v 0 -cpu-used 4 -c:a libopus -b:a 192k",
}
BT709 = "out_color_matrix=bt709:out_range=tv,setparams=color_primaries=bt709:color_trc=bt709"
# Filters start afresh when the sound's layout changes, so it is made stereo first, and comes back
# by a loopback decoder to have its gaps filled. That decoder fails on nothing, hence the padding.
# The first step writes to a pipe, so that FFmpeg stops if this process is killed.
SOUND = (
    "-af apad,atrim=start=0,atrim=duration={end} -ar 48000 -ac 2 "
    "-c:a pcm_f32le -f framecrc pipe:2 -dec 0:0 -filter_complex "
    "[dec:0]aresample=async=1:first_pts=0:min_hard_comp=0.01,atrim=end={end}[sound]"
)
CLOCK = 90_000  # Ticks a second; every usual frame lasts a whole number of them.
LONGEST_SIDE = {".mp4": 2**14, ".webm": 2**16 - 2, ".gif": 2**16 - 1}  # Pixels.
LONGEST_FRAME = {".mp4": 2**31 // CLOCK, ".gif": 2**16 // 100}  # Seconds.
GIF_CLEAR = 255  # The last entry of a GIF's palette is kept for transparency.
GIF_SHORTEST = 2  # Hundredths of a second. Browsers slow shorter delays to a tenth.


def lookup(values: list[int], first: int = 0) -> str:
    """FFmpeg's expression for `values[N]`, where N is a frame's number: a binary search."""
    steps = set(np.diff(values).tolist()) or {0}
    if len(steps) == 1:  # An even run needs no search.
        return f"{values[0]}+(N-{first})*{steps.pop()}"
    half = len(values) // 2
    earlier, later = lookup(values[:half], first), lookup(values[half:], first + half)
    return f"if(lt(N,{first + half}),{earlier},{later})"


def picture_filters(clip: Clip, alpha: bool) -> str:
    """Give each frame its time, and convert it to BT.709."""
    rounded = (round(time * CLOCK) for time in clip.times[:-1])
    ticks = accumulate(rounded, lambda last, tick: max(tick, last + 1))  # No two at one tick.
    layout = f"format={'yuva420p' if alpha else 'yuv420p'},setsar={clip.pixel_aspect}:max=65535"
    return f"settb=1/{CLOCK},setpts='{lookup(list(ticks))}',scale={ffmpeg.SCALER}:{BT709},{layout}"


def write_film(path: Path, frames: Iterator[Tensor], clip: Clip) -> None:
    kind, first, end = path.suffix.lower(), next(frames), f"{clip.times[-1]:f}"
    alpha, (height, width) = len(first) == 4 and kind == ".webm", first.shape[1:]
    images = (to_pil(image if alpha else on_white(image)) for image in chain([first], frames))
    padding = [(0, height % 2), (0, width % 2), (0, 0)]  # For 4:2:0 chroma.
    feed = (np.pad(np.asarray(image), padding, "edge").tobytes() for image in images)
    rate = Fraction(len(clip) / clip.times[-1]).limit_denominator(1001)
    size, layout = f"{width + width % 2}x{height + height % 2}", "rgba" if alpha else "rgb24"
    command: list[str | Path] = [f"-f rawvideo -s {size} -pix_fmt {layout} -framerate {rate} -i -"]
    if clip.sound:
        command = [*clip.sound.sound[:2], *command, clip.sound.sound[2], SOUND.format(end=end)]
    script = path.with_suffix(".filters")  # The times are too long for a command line.
    script.write_text(picture_filters(clip, alpha))
    lengths = f"setts=duration='if(eq(N,{len(clip) - 1}),{end}/TB,NEXT_PTS)-PTS'"
    options = f"{ffmpeg.NO_TAGS} -fps_mode passthrough -enc_time_base:v 1:{CLOCK} -bsf:v {lengths}"
    tracks = "-map 1:v -map [sound]" if clip.sound else "-map 0:v"
    ffmpeg.run(*command, tracks, "-/filter:v", script, options, CODECS[kind], path, feed=feed)


def write_gif(path: Path, frames: Iterator[Tensor], clip: Clip) -> None:
    """One palette a frame, written as it comes: Pillow's own `save` would hold every frame."""
    shown = 0
    with path.open("wb") as file:
        for count, image in enumerate(frames, 1):
            delay = round(100 * clip.times[count]) - shown
            if delay < GIF_SHORTEST and count < len(clip):
                continue
            picture = to_pil(image[:3]).quantize(GIF_CLEAR)
            picture.putpalette(bytes(picture.getpalette() or []).ljust(3 * 256, b"\0"))
            how = {"duration": 10 * max(delay, GIF_SHORTEST), "include_color_table": True}
            if len(image) == 4:
                picture.paste(GIF_CLEAR, Image.fromarray((image[3] < 0.5).cpu().numpy()))
                how |= {"transparency": GIF_CLEAR, "disposal": 2}
            if not file.tell():
                file.writelines(GifImagePlugin.getheader(picture.copy(), info={"loop": 0})[0])
            file.writelines(GifImagePlugin.getdata(picture, (0, 0), **how))
            shown += delay
        file.write(b";")


def write_folder(path: Path, frames: Iterator[Tensor], clip: Clip) -> None:
    path.mkdir()
    for number, image in enumerate(frames, 1):
        to_pil(image).save(path / f"frame_{number:06d}.png", compress_level=3)


def check_encodable(clip: Clip, output: PathLike) -> None:
    """Raise now whatever the encoder or the sound would raise once the frames are painted."""
    kind, (height, width), longest = kind_of(output), clip.shape, np.diff(clip.times).max()
    if max(clip.shape) > LONGEST_SIDE.get(kind, np.inf):
        size = f"{width} x {height}"
        raise ValueError(f"{output}: cannot hold frames of {size}; shrink them, or write a folder")
    if longest > LONGEST_FRAME.get(kind, np.inf):
        raise ValueError(f"{output}: cannot show one frame for {longest:.0f} seconds; use .webm")
    if clip.sound and kind in CODECS:
        fault = f"{clip.sound.path}: the sound cannot be decoded; export it again, or without sound"
        ffmpeg.run(*clip.sound.sound, "-frames:a 1 -abort_on empty_output -f null -", fault=fault)


def save_video(frames: Iterable[Tensor], clip: Clip, output: PathLike, force: bool = False) -> Path:
    """Write `frames` with the timing and sound of `clip`; the output's ending picks the format."""
    path = check_output(output, KINDS, force)
    check_encodable(clip, output)
    write = {FOLDER: write_folder, ".gif": write_gif}.get(kind_of(output), write_film)
    with writing(path, force) as draft:
        write(draft, islice(frames, len(clip)), clip)
    return path
