"""Write frames as a video that plays anywhere, with the source's timing and sound."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace
from PIL import GifImagePlugin
from torch import Tensor

from stylelab.media import video
from stylelab.media.clips import Clip
from stylelab.media.files import FOLDER, PathLike, check_output, kind_of, writing
from stylelab.media.pixels import on_white, to_pil

KINDS = (".mp4", ".webm", ".gif", FOLDER)
CODECS = {
    ".mp4": ("libx264", {"crf": "17", "preset": "fast"}, "aac"),
    ".webm": ("libvpx-vp9", {"crf": "24", "b": "0", "cpu-used": "4"}, "libopus"),
}
CLOCK = Fraction(1, 90_000)
SAMPLE_RATE = 48_000
BT709 = 1


def sound_frames(clip: Clip) -> Iterator[av.AudioFrame]:
    """The sound on the first frame's clock: padded or trimmed to start at 0, cut at the end."""
    if clip.sound is None:
        return
    with video.opened(clip.sound) as box:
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


def write_film(path: Path, frames: Iterator[Tensor], clip: Clip) -> None:
    codec, options, sound_codec = CODECS[kind := path.suffix.lower()]
    first, ticks = next(frames), [round(time / CLOCK) for time in clip.times]
    transparent = len(first) == 4 and kind == ".webm"
    rate = Fraction(len(clip) / clip.times[-1]).limit_denominator(1001)
    muxing = {"movflags": "+faststart"} if kind == ".mp4" else {}
    with path.open("wb+") as file, av.open(file, "w", container_options=muxing) as box:
        stream: Any = box.add_stream(codec, rate, options | {"bf": "0"}, time_base=CLOCK)
        # 4:2:0 chroma needs even sides.
        stream.height, stream.width = (side + side % 2 for side in first.shape[1:])
        stream.pix_fmt = "yuva420p" if transparent else "yuv420p"
        tags = stream.codec_context
        tags.colorspace = tags.color_primaries = tags.color_trc = BT709
        tags.color_range, tags.sample_aspect_ratio = ColorRange.MPEG, clip.pixel_aspect
        audio: Any = clip.sound and box.add_stream(sound_codec, SAMPLE_RATE, {"b": "192k"})
        sound, heard = sound_frames(clip), 0.0
        lengths = dict(zip(ticks, np.diff(ticks).tolist(), strict=False))

        def mux(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = lengths[packet.pts]  # Or the last frame would lose its length.
                box.mux(packet)

        for image, tick, end in zip(chain([first], frames), ticks, clip.times[1:], strict=False):
            array = np.asarray(to_pil(image if transparent else on_white(image)))
            array = np.pad(array, [(0, len(array) % 2), (0, array.shape[1] % 2), (0, 0)], "edge")
            frame = av.VideoFrame.from_ndarray(array, "rgba" if array.shape[2] == 4 else "rgb24")
            frame = frame.reformat(
                format=stream.pix_fmt,
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
                interpolation=video.SCALER,
            )
            frame.pts, frame.time_base = tick, CLOCK
            mux(frame)
            while heard < end and (chunk := next(sound, None)) is not None:
                heard += chunk.samples / SAMPLE_RATE
                box.mux(audio.encode(chunk))
        mux(None)
        if audio:
            box.mux(audio.encode(None))


def write_gif(path: Path, frames: Iterator[Tensor], clip: Clip) -> None:
    """One palette a frame, written as it comes: Pillow's own `save` would hold every frame."""
    ticks = [round(time * 100) for time in clip.times]
    shown = 0
    with path.open("wb") as file:
        for index, image in enumerate(frames):
            delay = ticks[index + 1] - shown
            if delay < 2 and index + 1 < len(clip):  # Browsers slow shorter delays to 0.1 s.
                continue
            picture = to_pil(image[:3]).quantize(255)
            picture.putpalette([*(picture.getpalette() or []), *[0] * 768][:768])
            clear: dict[str, int] = {}
            if len(image) == 4:
                picture.paste(255, to_pil((image[3:] < 0.5).float().expand(3, -1, -1)).convert("1"))
                clear = {"transparency": 255, "disposal": 2}
            if not file.tell():
                file.writelines(GifImagePlugin.getheader(picture.copy(), info={"loop": 0})[0])
            timing = {"duration": 10 * max(delay, 2), "include_color_table": True}
            file.writelines(GifImagePlugin.getdata(picture, (0, 0), **timing, **clear))
            shown += delay
        file.write(b";")


def write_folder(path: Path, frames: Iterator[Tensor], clip: Clip) -> None:
    path.mkdir()
    for number, image in enumerate(frames, 1):
        to_pil(image).save(path / f"frame_{number:06d}.png", compress_level=3)


def save_video(frames: Iterable[Tensor], clip: Clip, output: PathLike, force: bool = False) -> Path:
    """Write `frames` with the timing and sound of `clip`; the output's ending picks the format."""
    path = check_output(output, KINDS, force)
    write = {FOLDER: write_folder, ".gif": write_gif}.get(kind_of(output), write_film)
    with writing(path, force) as draft:
        write(draft, iter(frames), clip)
    return path
