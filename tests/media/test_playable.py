"""What a player shows is what is read."""

from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pytest
import torch
from av.stream import Disposition

import stylelab
from stylelab.media.clips import open_clip
from stylelab.media.encode import check_encodable, save_video
from stylelab.media.pixels import to_pil
from tests.media.recordings import (
    add_picture,
    add_tone,
    joined,
    mux,
    numbered,
    numbers_in,
    record,
    spoil,
)

TEN = list(range(10))
NO_REORDERING = {"bf": "0", "g": "5", "sc_threshold": "0"}
WRAP = 2**33 / 90_000  # Seconds after which a transport stream's clock starts again.


def tenths(count):
    return pytest.approx([i / 10 for i in range(count + 1)], abs=0.03)


def pitches(source, ending=".mp4", frames=None):
    """Copy the clip, and give the pitch of the copy's sound in each tenth of a second."""
    clip = open_clip(source, frames=frames)
    out = save_video(clip.frames(), clip, source.with_name(f"out{ending}"))
    with av.open(str(out)) as container:
        wave = np.concatenate([chunk.to_ndarray()[0] for chunk in container.decode(audio=0)])
    wave = np.pad(wave, (0, 4800 * len(clip)))[: 4800 * len(clip)]
    middles = wave.reshape(-1, 4800)[:, 1200:3600]
    return [20 * int(abs(np.fft.rfft(x)).argmax()) if x.std() > 0.1 else 0 for x in middles]


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("x.mp4", "libx264", {}),
        ("x.mkv", "libx264", {}),
        ("x.ts", "libx264", {}),
        ("x.m2ts", "libx264", {}),
        ("x.flv", "libx264", {}),
        ("x.avi", "libx264", {}),
        ("x.avi", "mpeg4", {"bf": "2"}),
        ("x.webm", "libvpx", {}),
        ("x.wmv", "wmv2", {}),
    ],
)
def test_an_ordinary_file_is_timed_without_decoding_it(name, codec, options, tmp_path, launched):
    path = record(tmp_path / name, numbered(TEN), codec=codec, options=options)
    assert numbers_in(path) == TEN
    assert len(launched) == 2  # One lists the packets, and one decodes them.
    assert open_clip(path).times == tenths(10)


@pytest.mark.parametrize(
    ("name", "codec"), [("x.mp4", "libx264"), ("x.ts", "libx264"), ("x.mkv", "mpeg4")]
)
def test_a_clip_cut_between_keyframes_starts_at_the_next_with_its_sound(name, codec, tmp_path):
    with av.open(str(path := tmp_path / name), "w") as container:
        options = NO_REORDERING | {"sc_threshold": "1000000000" if codec == "mpeg4" else "0"}
        picture = add_picture(container, numbered(range(15)), codec, options)
        mux(container, picture[2:] + add_tone(container, 1.5, onset=0.7))
    assert numbers_in(path) == list(range(5, 15))
    assert pitches(path, frames=4) == [0, 0, 440, 440]


def test_a_vp8_packet_that_shows_nothing_is_no_frame(tmp_path):
    with av.open(str(path := tmp_path / "x.webm"), "w") as container:
        packets = add_picture(container, numbered(TEN), "libvpx")
        data = bytearray(bytes(packets[4]))
        data[0] &= ~0x10  # RFC 6386's show_frame bit, which a two-pass encoder clears.
        hidden = av.Packet(bytes(data))
        hidden.stream, hidden.time_base = packets[4].stream, packets[4].time_base
        hidden.pts = hidden.dts = packets[5].pts
        container.mux([*packets[:4], hidden, *packets[5:]])
    assert numbers_in(path) == [0, 1, 2, 3, 5, 6, 7, 8, 9]
    assert open_clip(path).times[3:6] == pytest.approx([0.3, 0.5, 0.6])


@pytest.mark.parametrize("ending", [".mp4", ".webm", ".gif"])
@pytest.mark.parametrize("stamps", [[0, 1, 2, 2, 2, 5, 6, 7, 8, 8], [0] * 10])
def test_frames_with_repeated_timestamps_are_all_shown(stamps, ending, tmp_path):
    with av.open(str(path := tmp_path / "x.mkv"), "w") as container:
        packets = add_picture(container, numbered(TEN), options=NO_REORDERING)
        for packet, stamp in zip(packets, stamps, strict=True):
            packet.pts = packet.dts = stamp
        container.mux(packets)
    clip = open_clip(path)
    out = save_video(clip.frames(), clip, tmp_path / f"out{ending}")
    assert numbers_in(out) == TEN
    assert open_clip(out).times == tenths(10)


@pytest.mark.parametrize(
    ("suffix", "starts"), [(".ts", (1, 1)), (".ts", (50, 1)), (".ts", (1, 500)), (".mkv", (1, 1))]
)
def test_joined_recordings_follow_each_other_with_their_sound(suffix, starts, tmp_path):
    short_sound, late_sound = {"seconds": 0.3}, {"hz": 1000, "onset": 0.2}
    first = record(tmp_path / f"a{suffix}", numbered(range(6)), short_sound, starts[0])
    second = record(tmp_path / f"b{suffix}", numbered(range(6, 10)), late_sound, starts[1])
    path = joined(tmp_path / f"x{suffix}", first, second)
    assert numbers_in(path) == TEN
    assert open_clip(path).times == tenths(10)
    assert pitches(path) == [440] * 3 + [0] * 5 + [1000] * 2


def test_a_clock_that_wraps(tmp_path):
    path = record(tmp_path / "x.ts", numbered(TEN), {"onset": 0.7}, round(WRAP - 0.5, 1))
    assert numbers_in(path) == TEN
    assert open_clip(path).times == tenths(10)
    assert pitches(path) == [0] * 7 + [440] * 3


@pytest.mark.parametrize("ending", [".mp4", ".webm"])
@pytest.mark.parametrize("change", [{"layout": "5.1"}, {"rate": 32_000}])
def test_sound_that_changes_on_the_way(change, ending, tmp_path):
    tone = {"codec": "ac3", "layout": "stereo"}
    first = record(tmp_path / "a.ts", numbered(range(5)), tone, start=1)
    second = record(tmp_path / "b.ts", numbered(range(5, 10)), tone | change, start=1.5)
    assert pitches(joined(tmp_path / "x.ts", first, second), ending) == [440] * 10


def test_a_bad_packet_of_sound_leaves_the_rest_in_step(tmp_path):
    path = record(tmp_path / "x.mp4", numbered(TEN), {"onset": 0.6})
    assert pitches(spoil(path, "audio", slice(5, 12))) == [0] * 6 + [440] * 4


@pytest.mark.parametrize(("picture", "sound"), [(0, 3), (3, 0)])
def test_sound_that_lies_wholly_outside_the_picture_is_silence(picture, sound, tmp_path):
    path = record(tmp_path / "x.mkv", numbered(TEN), {"start": sound}, picture)
    assert pitches(path) == [0] * 10


def test_sound_that_is_all_bad_is_refused_unless_the_output_has_none(tmp_path):
    clip = open_clip(spoil(record(tmp_path / "x.mp4", numbered(TEN), {}), "audio", slice(None)))
    check_encodable(clip, "out.gif")
    with pytest.raises(ValueError, match="x.mp4: the sound cannot be decoded"):
        check_encodable(clip, "out.mp4")


def test_a_lost_frame_keeps_the_others_on_time(tmp_path):
    path = record(tmp_path / "x.mp4", numbered(TEN), options=NO_REORDERING)
    assert numbers_in(spoil(path, "video", slice(4, 5))) == [0, 1, 2, 3, 3, 5, 6, 7, 8, 9]


def test_an_unfinished_download_is_refused_at_once(tmp_path):
    path = spoil(record(tmp_path / "x.mp4", numbered(TEN)), "video", slice(6, None), b"\0")
    with pytest.raises(ValueError, match="x.mp4.*cut short"):
        open_clip(path)


def test_a_broadcast_that_stops_inside_a_frame_ends_on_a_whole_one(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
    path = record(tmp_path / "x.ts", [*numbered(range(9)), noise], options=NO_REORDERING)
    path.write_bytes(path.read_bytes()[:-500])
    assert numbers_in(path) == [*range(9), 8]


def test_a_slow_broadcast_is_not_taken_for_several(tmp_path):
    with av.open(str(path := tmp_path / "x.ts"), "w") as container:
        for packet in add_picture(container, numbered([0] * 10)):
            packet.pts, packet.dts = 40 * packet.pts, 40 * packet.dts
            container.mux(packet)
    assert open_clip(path).times[:-1] == pytest.approx(range(0, 40, 4))


@pytest.mark.parametrize(
    ("ending", "change", "cause"),
    [
        (".mp4", {"shape": (2, 20_000)}, "cannot hold frames of 20000 x 2"),
        (".webm", {"shape": (2, 70_000)}, "cannot hold frames of 70000 x 2"),
        (".gif", {"shape": (2, 70_000)}, "cannot hold frames of 70000 x 2"),
        (".gif", {"times": [0, 700, 701]}, "one frame for 700 seconds"),
        (".mp4", {"times": [0, 30_000, 30_001]}, "one frame for 30000 seconds"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_first(ending, change, cause, tmp_path):
    clip = replace(open_clip(torch.rand(2, 3, 8, 8)), **change)
    with pytest.raises(ValueError, match=f"out{ending}.*{cause}"):
        check_encodable(clip, tmp_path / f"out{ending}")
    with pytest.raises(ValueError, match=cause):
        save_video([], clip, tmp_path / f"out{ending}")


def test_the_default_tracks_are_taken(tmp_path):
    with av.open(str(path := tmp_path / "x.mkv"), "w") as container:
        packets = add_picture(container, numbered([20] * 10, (96, 128)))
        packets += add_picture(container, numbered(TEN), disposition=Disposition.default)
        packets += add_tone(container, 1, 440) + add_tone(container, 1, 1000)
        container.streams.audio[1].disposition = Disposition.default
        mux(container, packets)
    assert numbers_in(path) == TEN
    assert pitches(path) == [1000] * 10


@pytest.mark.parametrize("name", ["x.mkv", "x.mov"])
def test_a_thumbnail_track_is_passed_over(name, tmp_path):
    with av.open(str(path := tmp_path / name), "w") as container:
        thumbnail = add_picture(container, numbered([20], (96, 128)), "mjpeg", pix_fmt="yuvj420p")
        mux(container, thumbnail + add_picture(container, numbered(TEN)))
    assert numbers_in(path) == TEN
    assert numbers_in(path, frames=6) == TEN[:6]


@pytest.mark.parametrize(
    ("shape", "pixel", "rows", "columns"),
    [((64, 48), 1, 48, 36), ((48, 64), Fraction(4, 3), 36, 64), ((96, 128), 1, 48, 64)],
    ids=["turned", "widescreen", "larger"],
)
def test_frames_that_change_shape_are_fitted(shape, pixel, rows, columns, tmp_path):
    first = record(tmp_path / "a.ts", numbered([20] * 5), sample_aspect_ratio=Fraction(1))
    second = record(tmp_path / "b.ts", numbered([20] * 5, shape), sample_aspect_ratio=pixel)
    frames = list(stylelab.read_frames(joined(tmp_path / "x.ts", first, second)))
    lit = [frame[0] > 0.5 for frame in frames]
    sizes = [(int(image.any(1).sum()), int(image.any(0).sum())) for image in lit]
    assert sizes == [(48, 64)] * 5 + [(rows, columns)] * 5
    assert torch.equal(lit[-1], lit[-1].flip(0, 1))


@pytest.mark.parametrize(("suffix", "codec"), [(".ts", "libx264"), (".webm", "libvpx")])
def test_no_frame_is_lost_where_the_shape_changes(suffix, codec, tmp_path):
    first = record(tmp_path / f"a{suffix}", numbered(range(5)), codec=codec)
    second = record(tmp_path / f"b{suffix}", numbered(range(5, 10), (96, 128)), codec=codec)
    assert numbers_in(joined(tmp_path / f"x{suffix}", first, second)) == TEN


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("x.mp4", "libx264", {"crf": "8", "x264-params": "bff=1"}),
        ("x.mpg", "mpeg2video", {"flags": "+ildct+ilme", "qmax": "2"}),
    ],
)
def test_interlaced_video_loses_its_combing(name, codec, options, picture, tmp_path):
    wide = np.asarray(to_pil(picture("cameraman", 96, 200)))
    moments = [wide[:, 8 * i : 8 * i + 128] for i in range(8)]
    woven = [moment.copy() for moment in moments[::2]]
    for frame, later in zip(woven, moments[1::2], strict=True):
        frame[::2] = later[::2]  # The bottom field comes first.
    path = record(tmp_path / name, woven, codec=codec, options=options)
    read = np.stack([to_pil(frame) for frame in stylelab.read_frames(path)]).astype(float)
    combed = np.abs(np.stack(woven).astype(float) - moments[::2]).mean()
    assert np.abs(read - moments[::2]).mean() < combed / 2


def test_deinterlacing_keeps_the_colour_tags(picture, tmp_path):
    still = [np.asarray(to_pil(picture("coffee")))] * 3
    tags = {"colorspace": 1, "color_range": 2, "color_primaries": 9}
    plain = record(tmp_path / "a.mp4", still, options={"crf": "4"}, **tags)
    woven = record(tmp_path / "b.mp4", still, options={"crf": "4", "x264-params": "bff=1"}, **tags)
    a, b = (torch.stack(list(stylelab.read_frames(path))) for path in (plain, woven))
    assert (a - b).mean((0, 2, 3)).abs().max() < 1 / 255


def test_a_colour_matrix_that_cannot_be_undone_is_named(tmp_path):
    with pytest.raises(ValueError, match="x.mp4: the colour matrix YCgCo is unsupported"):
        open_clip(record(tmp_path / "x.mp4", numbered([0]), colorspace=8))
