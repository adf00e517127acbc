"""Write frames as a video that plays anywhere, with the source's timing and sound."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace
from PIL import GifImagePlugin, Image
from torch import Tensor

from stylelab.media import video
from stylelab.media.clips import Clip
from stylelab.media.files import FOLDER, PathLike, check_output, kind_of, writing
from stylelab.media.pixels import on_white, to_pil
from stylelab.media.probe import opened

KINDS = (".mp4", ".webm", ".gif", FOLDER)
CODECS = {
    ".mp4": ("libx264", {"crf": "17", "preset": "fast"}, "aac"),
    ".webm": ("libvpx-vp9", {"crf": "24", "b": "0", "cpu-used": "4"}, "libopus"),
}
CLOCK = Fraction(1, 90_000)  # Seconds a tick; every usual frame rate is a whole number of them.
SAMPLE_RATE = 48_000
BT709 = 1  # FFmpeg's number for that colour space, and for its primaries and transfer.
GIF_CLEAR = 255  # The last entry of a GIF's palette is kept for transparency.
GIF_SHORTEST = 2  # Hundredths of a second. Browsers slow shorter delays to a tenth.


def sound_frames(clip: Clip) -> Iterator[av.AudioFrame]:
    """The sound on the first frame's clock: padded or trimmed to start at 0, cut at the end."""
    if clip.sound is None:
        return
    with opened(clip.sound) as box:
        stream = next(audio for audio in box.streams.audio if audio.codec_context)
        graph = av.filter.Graph()
        graph.link_nodes(
            graph.add_abuffer(template=stream),
            graph.add("asetpts", f"PTS-({clip.start})/TB"),
            graph.add("aresample", f"{SAMPLE_RATE}:async=1:first_pts=0:min_hard_comp=0.01"),
            graph.add("atrim", f"end={clip.times[-1]:f}"),
            graph.add("abuffersink"),
        ).configure()
        try:
            for frame in chain(box.decode(stream), [None]):
                graph.push(frame)
                with suppress(BlockingIOError):
                    while True:
                        yield graph.pull()  # type: ignore[misc]
        except EOFError:
            return


def add_picture_stream(box: Any, kind: str, clip: Clip, first: Tensor) -> Any:
    codec, options, _ = CODECS[kind]
    rate = Fraction(len(clip) / clip.times[-1]).limit_denominator(1001)
    stream = box.add_stream(codec, rate, options | {"bf": "0"}, time_base=CLOCK)
    _, height, width = first.shape
    stream.height, stream.width = height + height % 2, width + width % 2  # For 4:2:0 chroma.
    stream.pix_fmt = "yuva420p" if len(first) == 4 and kind == ".webm" else "yuv420p"
    tags = stream.codec_context
    tags.colorspace = tags.color_primaries = tags.color_trc = BT709
    tags.color_range = ColorRange.MPEG
    tags.sample_aspect_ratio = clip.pixel_aspect
    return stream


def video_frame(image: Tensor, stream: Any, tick: int) -> av.VideoFrame:
    array = np.asarray(to_pil(image if stream.pix_fmt == "yuva420p" else on_white(image)))
    height, width, channels = array.shape
    array = np.pad(array, [(0, height % 2), (0, width % 2), (0, 0)], "edge")
    frame = av.VideoFrame.from_ndarray(array, "rgba" if channels == 4 else "rgb24").reformat(
        format=stream.pix_fmt,
        dst_colorspace=Colorspace.ITU709,
        dst_color_range=ColorRange.MPEG,
        interpolation=video.SCALER,
    )
    frame.pts, frame.time_base = tick, CLOCK
    return frame


def write_film(path: Path, frames: Iterator[Tensor], clip: Clip) -> None:
    kind, first = path.suffix.lower(), next(frames)
    ticks = [round(time / CLOCK) for time in clip.times]
    lengths = {tick: following - tick for tick, following in pairwise(ticks)}
    muxing = {"movflags": "+faststart"} if kind == ".mp4" else {}
    with path.open("wb+") as file, av.open(file, "w", container_options=muxing) as box:
        stream = add_picture_stream(box, kind, clip, first)
        _, _, sound_codec = CODECS[kind]
        audio: Any = clip.sound and box.add_stream(sound_codec, SAMPLE_RATE, {"b": "192k"})
        sound, heard = sound_frames(clip), 0.0

        def mux(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = lengths[packet.pts]  # Or the last frame would lose its length.
                box.mux(packet)

        for image, tick, end in zip(chain([first], frames), ticks, clip.times[1:], strict=False):
            mux(video_frame(image, stream, tick))
            while heard < end and (chunk := next(sound, None)) is not None:
                heard += chunk.samples / SAMPLE_RATE
                box.mux(audio.encode(chunk))
        mux(None)
        if audio:
            box.mux(audio.encode(None))


def gif_picture(image: Tensor) -> Image.Image:
    picture = to_pil(image[:3]).quantize(GIF_CLEAR)
    palette = bytes(picture.getpalette() or [])
    picture.putpalette(palette.ljust(3 * 256, b"\0"))
    if len(image) == 4:
        hidden = Image.fromarray((image[3] < 0.5).cpu().numpy())
        picture.paste(GIF_CLEAR, hidden)
    return picture


def write_gif(path: Path, frames: Iterator[Tensor], clip: Clip) -> None:
    """One palette a frame, written as it comes: Pillow's own `save` would hold every frame."""
    ticks = [round(time * 100) for time in clip.times]
    shown = 0
    with path.open("wb") as file:
        for count, image in enumerate(frames, 1):
            delay = ticks[count] - shown
            if delay < GIF_SHORTEST and count < len(clip):
                continue
            picture = gif_picture(image)
            if not file.tell():
                header, _ = GifImagePlugin.getheader(picture.copy(), info={"loop": 0})
                file.writelines(header)
            how = {"duration": 10 * max(delay, GIF_SHORTEST), "include_color_table": True}
            if len(image) == 4:
                how |= {"transparency": GIF_CLEAR, "disposal": 2}
            file.writelines(GifImagePlugin.getdata(picture, (0, 0), **how))
            shown += delay
        file.write(b";")


def write_folder(path: Path, frames: Iterator[Tensor], clip: Clip) -> None:
    path.mkdir()
    for number, image in enumerate(frames, 1):
        to_pil(image).save(path / f"frame_{number:06d}.png", compress_level=3)


def save_video(
    frames: Iterable[Tensor],
    clip: Clip,
    output: PathLike,
    force: bool = False,
    workspace: Path | None = None,
) -> Path:
    """Write `frames` with the timing and sound of `clip`; the output's ending picks the format."""
    path = check_output(output, KINDS, force)
    write = {FOLDER: write_folder, ".gif": write_gif}.get(kind_of(output), write_film)
    with writing(path, force, workspace) as draft:
        write(draft, iter(frames), clip)
    return path
