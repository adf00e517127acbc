"""FFmpeg is another program: what it is given stays text, and it ends when its job does."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from itertools import repeat
from pathlib import Path

import av
import numpy as np
import psutil
import pytest
import torch

import stylelab
from stylelab.media.clips import open_clip
from stylelab.media.encode import save_video
from tests.media.recordings import add_picture, add_tone, mux, numbered, numbers_in, record, spoil

TEN = list(range(10))
FORGED = (
    "\n[info] Input #0, mpegts, from 'x':\n[info]   Duration: 09:00:00.00, start: 0"
    "\n[info] Stream mapping:\n[info]   Stream #0:7 -> #0:0 (copy)"
    "\n[info]   Stream #0:0: Video: h264, yuv420p, 9000x9000 (attached pic)\ncorrupt decoded frame"
)
NAMES = ["-i", "a b", "100%d", "it's", "café 画", "a,b;[c]=d"]
if os.name != "nt":
    NAMES += ["concat:a|b", "pipe:0", "http:a", 'a"b\\c', FORGED]


@pytest.fixture
def long_clip(tmp_path):
    """More frames than a pipe holds, so that FFmpeg has to wait for its reader."""
    return record(tmp_path / "long.mp4", numbered(TEN * 10, (240, 320)), {})


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def all_ended(processes):
    return bool(processes) and all(process.returncode is not None for process in processes)


@pytest.mark.parametrize("name", NAMES, ids=range(len(NAMES)))
def test_a_name_is_only_a_name(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clip = open_clip(record(tmp_path / "x.mp4", numbered(TEN), {}).rename(f"{name}.mp4"))
    out = save_video(clip.frames(), clip, Path(name, f"{name}.webm"))
    assert numbers_in(out) == TEN
    with out.open("rb") as file, av.open(file) as container:
        assert [stream.type for stream in container.streams] == ["video", "audio"]


@pytest.mark.parametrize("name", ["x.mkv", "x.mp4"])
def test_tags_that_imitate_the_log_change_nothing(name, tmp_path):
    options = {"movflags": "use_metadata_tags"} if name == "x.mp4" else {}
    with av.open(str(path := tmp_path / name), "w", container_options=options) as container:
        container.metadata.update({"title": FORGED, FORGED: "in a key"})
        packets = add_picture(container, numbered(TEN)) + add_tone(container, 1)
        container.streams[0].metadata.update({"title": FORGED, "language": "(attached pic)"})
        mux(container, packets)
    assert numbers_in(path) == TEN
    assert open_clip(path).shape == (48, 64)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("x.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nreal.ts\n#EXT-X-ENDLIST\n"),
        ("x.ffconcat", "ffconcat version 1.0\nfile real.ts\n"),
    ],
    ids=["hls", "concat"],
)
def test_a_playlist_is_refused(name, text, tmp_path):
    record(tmp_path / "real.ts", numbered(TEN))
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=f"{name}: not a video"):
        open_clip(tmp_path / name)


@pytest.mark.parametrize("name", ["x.mp4", "x.avi", "x.flv", "x.mkv"])
def test_a_file_cut_between_two_packets_is_refused(name, tmp_path):
    options = {"movflags": "+faststart"} if name == "x.mp4" else {}
    with av.open(str(path := tmp_path / name), "w", container_options=options) as container:
        mux(container, add_picture(container, numbered(TEN), options={"bf": "0"}))
    with av.open(str(path)) as container:
        positions = [packet.pos for packet in container.demux()]
    path.write_bytes(path.read_bytes()[: positions[7]])
    with pytest.raises(ValueError, match=f"{name}.*cut short"):
        open_clip(path)


@pytest.mark.parametrize("name", ["x.mp4", "x.avi", "x.flv", "x.mkv"])
def test_the_first_frames_of_a_long_file_are_read_only_if_it_is_whole(name, tmp_path):
    options = {"movflags": "+faststart"} if name == "x.mp4" else {}
    with av.open(str(path := tmp_path / name), "w", container_options=options) as container:
        mux(container, add_picture(container, numbered(TEN * 400, (16, 16)), options={"g": "1"}))
    assert numbers_in(path, frames=3) == [0, 1, 2]
    with av.open(str(path)) as container:
        positions = [packet.pos for packet in container.demux()]
    path.write_bytes(path.read_bytes()[: positions[2000] + 10])
    with pytest.raises(ValueError, match=f"{name}.*cut short"):
        open_clip(path, frames=3)


@pytest.mark.parametrize("frames", [None, 3])
def test_reading_to_the_end_leaves_no_process(frames, long_clip, launched):
    reader = stylelab.read_frames(long_clip, frames=frames)
    assert len(list(reader)) == (frames or 100)
    assert all_ended(launched)


def test_an_abandoned_reader_leaves_no_process(long_clip, launched):
    reader = stylelab.read_frames(long_clip)
    next(reader)
    assert launched[-1].poll() is None
    del reader
    assert all_ended(launched)


@pytest.mark.parametrize("failure", [KeyboardInterrupt, RuntimeError, BrokenPipeError])
def test_a_failed_write_leaves_no_process(failure, long_clip, launched, tmp_path):
    def failing():
        yield from torch.rand(20, 3, 240, 320)
        raise failure

    with pytest.raises(OSError if failure is BrokenPipeError else failure):
        save_video(failing(), open_clip(long_clip), tmp_path / "out.mp4")
    assert all_ended(launched)
    assert list(tmp_path.iterdir()) == [long_clip]


def test_a_killed_decoder_is_an_error(long_clip, launched):
    reader = stylelab.read_frames(long_clip)
    next(reader)
    launched[-1].kill()
    with pytest.raises(ValueError, match="long.mp4.*FFmpeg's status"):
        list(reader)


def test_a_killed_encoder_is_an_error(long_clip, launched, tmp_path):
    def frames():
        yield from torch.rand(5, 3, 240, 320)
        launched[-1].kill()
        yield from repeat(torch.rand(3, 240, 320))

    with pytest.raises(OSError, match="out.mp4: not written .*FFmpeg's status"):
        save_video(frames(), open_clip(long_clip), tmp_path / "out.mp4")
    assert list(tmp_path.iterdir()) == [long_clip]


def test_a_file_that_shrinks_after_it_was_opened_is_an_error(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (20, 48, 64, 3), np.uint8)
    clip = open_clip(path := record(tmp_path / "x.mkv", list(noise)))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ValueError, match="x.mkv.*cut short"):
        list(clip.frames())


HALF_WAY = """
import sys, time
from stylelab.media.clips import open_clip
from stylelab.media.encode import save_video

def frames():
    for number, frame in enumerate(clip.frames()):
        yield frame
        if number == 20:
            print(sys.stdin.readline(), end="", flush=True)
            time.sleep(600)

clip = open_clip(sys.argv[1])
save_video(frames(), clip, sys.argv[2])
"""


def test_ffmpeg_leaves_our_input_alone_and_ends_when_we_are_killed(long_clip, tmp_path):
    command = [sys.executable, "-c", HALF_WAY, long_clip, tmp_path / "out.mp4"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        parent.stdin.write(b"q\n")
        parent.stdin.close()
        echoed = parent.stdout.readline()
        children = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()
    assert echoed.strip() == b"q" and len(children) >= 2
    for _ in range(600):  # An orphan stays listed, as a zombie, until something collects it.
        if not (children := [child for child in children if is_alive(child)]):
            break
        time.sleep(0.1)
    assert not children


def test_a_flood_of_complaints_does_not_stall_ffmpeg(tmp_path, launched):
    path = record(tmp_path / "x.mp4", numbered([0] * 1500, (16, 16)), options={"g": "1"})
    assert numbers_in(spoil(path, "video", slice(1, -1))) == [0] * 1500
    assert len(launched[-1].log) > 2**16  # More than a pipe holds.


def test_every_frame_of_a_long_uneven_film_keeps_its_time(tmp_path):
    times = np.cumsum([0, *np.random.default_rng(0).integers(10, 90, 20_000)]) / 1000
    clip = replace(open_clip(torch.rand(3, 2, 2)), times=times.tolist())
    with av.open(str(save_video(clip.frames(), clip, tmp_path / "out.mp4"))) as container:
        written = [frame.time for frame in container.decode(video=0)]
        assert [*written, container.duration / 1e6] == pytest.approx(times, abs=1e-3)


def test_a_program_may_end_with_a_reader_open(long_clip):
    script = "import sys, stylelab; frames = stylelab.read_frames(sys.argv[1]); next(frames)"
    ended = subprocess.run(
        [sys.executable, "-c", script, long_clip], capture_output=True, timeout=300
    )
    assert (ended.returncode, ended.stderr) == (0, b"")
