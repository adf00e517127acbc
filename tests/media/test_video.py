from fractions import Fraction

import av
import numpy as np
import pytest
import torch

import stylelab
from stylelab.media.clips import open_clip
from stylelab.media.encode import save_video
from stylelab.media.pixels import to_pil
from stylelab.ops.resize import resize

LUMA = {1: (0.2126, 0.0722), 6: (0.299, 0.114), 9: (0.2627, 0.0593)}  # BT.709, 601 and 2020.


@pytest.fixture(scope="module")
def frames(picture):
    wide = resize(picture("coffee", 12, 30), (48, 120)).clamp(0, 1)
    return torch.stack([wide[:, :, 4 * i : 4 * i + 64] for i in range(12)])


def film(
    path, frames, space=1, full=False, trc=1, times=None, pixel=1, turn=None, sound=None, start=0
):
    """Write a video, converting to 10-bit YUV by the standards' formulas."""
    muxing = {"movflags": "+faststart"} if path.suffix in (".mp4", ".mov") else {}
    with av.open(str(path), "w", container_options=muxing) as container:
        container.metadata["location"] = "+51.5000-000.1200/"
        stream = container.add_stream("libx264", 12, {"crf": "4"}, time_base=Fraction(1, 1200))
        codec = stream.cctx
        codec.height, codec.width, codec.pix_fmt = *frames.shape[2:], "yuv444p10le"
        codec.colorspace, codec.color_range, codec.color_trc = space, 1 + full, trc
        codec.sample_aspect_ratio = Fraction(pixel)
        if turn:
            stream.set_display_rotation(*turn)
        audio = sound and container.add_stream(sound, 48_000, layout="mono")
        for i, (r, g, b) in enumerate(frames):
            kr, kb = LUMA[space]
            y = kr * r + (1 - kr - kb) * g + kb * b
            u, v = (b - y) / (2 - 2 * kb), (r - y) / (2 - 2 * kr)
            luma, chroma = (1023 * y, 1023) if full else (64 + 876 * y, 896)
            frame = av.VideoFrame(codec.width, codec.height, "yuv444p10le")
            for plane, values in zip(
                frame.planes, (luma, 512 + chroma * u, 512 + chroma * v), strict=True
            ):
                rows = np.frombuffer(plane, np.uint16).reshape(codec.height, -1)
                rows[:, : codec.width] = values.round().clamp(0, 1023).numpy()
            frame.pts = round(1200 * (start + (times[i] if times else i / 12)))
            frame.time_base = Fraction(1, 1200)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
        if audio:  # Silence, then a tone from half a second after the first frame.
            t = np.arange(int(48_000 * (1 + start))) / 48_000
            wave = (0.5 * np.sin(2 * np.pi * 440 * t) * (t > start + 0.5)).astype(np.float32)
            chunk = av.AudioFrame.from_ndarray(wave[None], "flt", "mono")
            chunk.sample_rate, chunk.pts = 48_000, 0
            container.mux(audio.encode(chunk) + audio.encode(None))
    return path


def error(path, frames):
    read = torch.stack(list(stylelab.read_frames(path)))
    assert read.shape == frames.shape
    return float((read - frames).abs().mean() * 255)


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("space", [1, 6])
def test_colour_matrices_and_ranges(space, full, frames, tmp_path):
    assert error(film(tmp_path / "x.mkv", frames, space, full), frames) < 1.5


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_rotation(degrees, frames, tmp_path):
    stored = frames.rot90(-degrees // 90, (2, 3))
    assert error(film(tmp_path / "X.MOV", stored, turn=(degrees,)), frames) < 1.5


def test_wide_pixels_that_are_turned_keep_every_stored_line(frames, tmp_path):
    stored = resize(frames.rot90(-1, (2, 3)), (64, 36))
    assert error(film(tmp_path / "x.mov", stored, pixel="4/3", turn=(90,)), frames) < 3


def test_metadata_that_is_not_utf8_is_ignored(frames, tmp_path):
    path = film(tmp_path / "x.mkv", frames)
    assert b"+51.5" in (data := path.read_bytes())
    path.write_bytes(data.replace(b"+51.5", "cafés".encode("latin-1")))
    assert error(path, frames) < 1.5


def test_mirroring(frames, tmp_path):
    assert error(film(tmp_path / "x.mov", frames.flip(3), turn=(0, True)), frames) < 1.5


def test_wide_pixels_are_made_square_and_nearly_square_ones_keep_their_tag(frames, tmp_path):
    assert error(film(tmp_path / "x.mp4", resize(frames, (48, 48)), pixel="4/3"), frames) < 3
    clip = open_clip(film(tmp_path / "pal.mp4", frames, pixel="16/15"))
    with av.open(str(save_video(clip.frames(), clip, tmp_path / "out.mp4"))) as container:
        assert (container.streams[0].cctx.width, container.streams[0].sample_aspect_ratio) == (
            64,
            Fraction(16, 15),
        )


@pytest.mark.parametrize(("trc", "white", "grey"), [(16, 0.58, 0.38), (18, 0.75, 0.38)])
def test_hdr_reference_levels(trc, white, grey, tmp_path):
    """BT.2408 puts white (203 nits) and a grey card (26 nits) at these signal levels."""
    levels = torch.tensor([white, grey])[:, None, None, None].expand(2, 3, 32, 32)
    read = torch.stack(list(stylelab.read_frames(film(tmp_path / "x.mov", levels, 9, trc=trc))))
    assert read.mean((1, 2, 3)).tolist() == pytest.approx([1, 0.393], abs=0.012)


def test_frame_folders_read_in_natural_order_without_strays(frames, tmp_path):
    for i, frame in enumerate(frames, 1):
        to_pil(frame).save(tmp_path / f"shot{i}.png")
    for stray in (".DS_Store", "._shot1.png", "notes.txt", "Thumbs.db", "folder.jpg"):
        (tmp_path / stray).write_text("stray")
    assert error(tmp_path, frames) < 0.5


@pytest.mark.parametrize("ending", [".mp4", ".webm", ".gif", "/"])
def test_outputs_round_trip_with_variable_timing(ending, frames, tmp_path):
    times = [0.04 * i + 0.01 * i * i for i in range(12)]
    clip = open_clip(film(tmp_path / "in.mp4", frames, times=times))
    out = save_video(clip.frames(), clip, f"{tmp_path}/out{ending}")
    assert error(out, frames) < 4
    assert ending == "/" or open_clip(out).times[:-1] == pytest.approx(times, abs=0.002)


@pytest.mark.parametrize("ending", [".mp4", ".webm"])
@pytest.mark.parametrize(
    ("sound", "start"), [("aac", 0), ("pcm_s16le", 0.7), ("flac", 0), ("mp3", 0)]
)
def test_sound_stays_in_step(sound, start, ending, frames, tmp_path):
    clip = open_clip(film(tmp_path / "in.mkv", frames, sound=sound, start=start), frames=9)
    with av.open(str(save_video(clip.frames(), clip, tmp_path / f"out{ending}"))) as container:
        loud = [
            chunk.time + i / chunk.sample_rate
            for chunk in container.decode(audio=0)
            for i in np.flatnonzero(abs(chunk.to_ndarray()[0]) > 0.1)
        ]
    assert (loud[0], loud[-1]) == pytest.approx((0.5, 0.75), abs=0.025)


def test_mp4_plays_in_browsers_and_carries_no_location(frames, tmp_path):
    source = film(tmp_path / "in.mov", frames[:1, :, :47, :63])
    stylelab.morph(source, frames[0], out := tmp_path / "out.mp4", model="pocket")
    with av.open(str(out)) as container:
        codec = container.streams.video[0].cctx
        assert (codec.name, codec.pix_fmt, codec.width, codec.height) == ("h264", "yuv420p", 64, 48)
        assert (codec.colorspace, codec.color_primaries, codec.color_trc) == (1, 1, 1)
        assert "location" not in container.metadata
    assert out.read_bytes().index(b"moov") < out.read_bytes().index(b"mdat")


@pytest.mark.parametrize("ending", [".gif", ".webm", "/"])
def test_transparency_survives_where_the_format_has_it(ending, frames, tmp_path):
    rgba = torch.cat([frames[0], (torch.arange(64) >= 32).expand(1, 48, 64)])
    stylelab.morph(rgba, frames[5], out := f"{tmp_path}/out{ending}", frames=2, model="pocket")
    for frame in open_clip(out).frames():
        assert (frame[3] - rgba[3]).abs().mean() < 0.01


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".gif"])
@pytest.mark.parametrize("share", [0.1, 0.6, 0.93])
def test_a_file_that_ends_early_is_reported(suffix, share, frames, tmp_path):
    path, noisy = tmp_path / f"cut{suffix}", torch.rand_like(frames)
    save_video(noisy, open_clip(noisy), path) if suffix == ".gif" else film(path, noisy)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=f"cut{suffix}.*cut short"):
        open_clip(path)


def test_a_path_is_only_ever_a_local_file(frames, tmp_path):
    film(tmp_path / "real.mkv", frames)
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile real.mkv\n")
    with pytest.raises(ValueError, match="not a video"):
        open_clip(tmp_path / "list.mp4")
    with pytest.raises(FileNotFoundError, match="no such local file"):
        open_clip(f"file:{tmp_path}/real.mkv")
    assert len(open_clip((tmp_path / "real.mkv").rename(tmp_path / "take 1: 100%d.mkv"))) == 12
