import numpy as np
import pytest
import torch

from stylelab.bench.metrics import psnr, sharpness, warp_error
from stylelab.film import keys
from stylelab.film.between import colour_table, looked_up
from stylelab.film.flow import Track, find_flow, find_motion
from stylelab.film.frames import Frame, with_motion
from stylelab.models.gram import gram_distance, grams
from stylelab.ops.resize import Crop


def linked(frames):
    crop = Crop.whole(frames.shape[2:])
    return list(with_motion(Frame(i, image, crop, image) for i, image in enumerate(frames)))


def passing_by(picture, count, step, background=None):
    """A 24-pixel square crosses a scene that stands still."""
    scene = picture("coffee", 96) if background is None else torch.full((3, 96, 96), background)
    frames = scene.repeat(count, 1, 1, 1)
    for i, frame in enumerate(frames):
        frame[:, 36:60, 8 + step * i : 32 + step * i] = picture("mosaic", 24) * 0.3
    return frames


def test_a_blank_sky_moves_with_the_camera(pan):
    flow = find_flow(pan[1], pan[0])
    assert (flow[..., :88] - torch.tensor([3, 0])[:, None, None]).abs().mean() < 0.1
    assert flow[0, :30].min() > 2.7


def test_a_blank_wall_does_not_move_with_a_subject(picture):
    before, after = passing_by(picture, 2, 3, background=0.8)
    flow = find_flow(after, before)
    assert flow[:, :20].abs().max() == 0
    assert flow[0, 42:54, 17:29].mean() == pytest.approx(-3, abs=0.3)


def test_what_has_just_come_into_view_is_not_visible_before(pan):
    motion = find_motion(pan[1], pan[0])
    assert motion.back.visible[..., -3:].max() == motion.forward.visible[..., :3].max() == 0
    assert motion.back.visible[..., :90].mean() > 0.98


def test_tracks_chain_by_hand():
    right = torch.tensor([1.0, 0])[:, None, None].expand(2, 1, 4)
    first = Track(right, torch.tensor([[[1.0, 1, 0, 1]]]))
    second = Track(right * torch.tensor([0, 10, 20, 30]), torch.tensor([[[1.0, 0, 1, 1]]]))
    both = first.then(second)
    assert both.field[0, 0].tolist() == [11, 21, 31, 31]
    assert both.visible[0, 0].tolist() == [0, 1, 0, 1]


def test_a_colour_table_repeats_a_change_of_colours_on_another_picture(picture):
    def change(image):
        return (1 - image.roll(1, 0)).square()

    source = picture("astronaut", 96)
    table = colour_table(source, change(source))
    assert (looked_up(table, source.flip(2)) - change(source.flip(2))).abs().mean() < 0.04
    unseen = looked_up(colour_table(0 * source, 0 * source + 0.3), torch.ones(3, 1, 1))
    assert torch.allclose(unseen, torch.tensor(0.3), atol=1e-3)


def key_frames(frames, linear=None):
    linear = np.zeros(len(frames)) if linear is None else np.array(linear)
    spans = list(keys.spans(linked(frames), linear, keys.ADVANCE))
    assert [frame.number for span in spans for frame in span.frames] == list(range(len(frames)))
    return [span.frames[-1].number for span in spans]


def test_key_frames_stand_at_ends_cuts_and_pure_styles(pan, picture):
    assert key_frames(pan[:15]) == [0, 6, 12, 14]
    assert key_frames(torch.cat([pan[:4], picture("cat", 96).expand(3, -1, -1, -1)])) == [
        0,
        3,
        4,
        6,
    ]
    assert key_frames(pan[:8], [0, 0, 0, 0.1, 0.2, 0.3, 0.4, 0.5]) == [0, 2, 4, 6, 7]


def test_what_neither_key_frame_shows_is_painted(pan):
    frames = pan[:7].clone()
    frames[3, :, 10:40, 30:60] = 0  # There for one frame only.
    assert 3 in key_frames(frames)


def test_strokes_in_a_blank_sky_move_with_the_scene(morph, pan, night):
    def slip(frames):
        sky = frames[:, :, :36]
        return (sky[1:, ..., :-3] - sky[:-1, ..., 3:]).abs().mean()

    steady, alone = (morph(pan[:13], night, steady=on).frames for on in (True, False))
    assert slip(steady) < slip(alone) / 4
    assert sharpness(steady[:, :, :36]).min() > 0.7 * sharpness(alone[:, :, :36]).mean()
    assert (
        warp_error(steady[:, :, 48:], pan[:13, :, 48:])
        < warp_error(alone[:, :, 48:], pan[:13, :, 48:]) / 2
    )


def test_a_long_shot_neither_wears_out_nor_pulses(morph, pan, night):
    there_and_back = torch.cat([pan[:12], pan[1:13].flip(0)] * 4 + [pan[:1]])
    frames = morph(there_and_back, night).frames
    first, second, last = gram_distance(grams(frames[[0, 24, -1]]), grams(night))
    assert last < 1.25 * first and last < 1.1 * second
    crispness = sharpness(frames)
    assert crispness[-1] > 0.85 * crispness[0]
    assert (crispness[1:] / crispness[:-1] - 1).abs().max() < 0.06


@pytest.mark.parametrize("step", [3, 6])
def test_a_passer_by_leaves_no_ghost_and_the_rest_stays_still(step, morph, picture, night):
    source = passing_by(picture, 10, step, background=0.8)
    frames = morph(source, night).frames
    for i in range(5, 10):
        left = 8 + step * i
        subject = frames[i, :, 40:56, left + 4 : left + 20].mean()
        behind = frames[i, :, 40:56, left - 14 : left - 6].mean()
        wall = frames[i, :, 70:].mean()
        assert abs(behind - wall) < 0.25 * (wall - subject)
    assert psnr(frames[1:, :, 80:], frames[:1, :, 80:]).min() > 40


def test_a_transition_does_not_lag(morph, pan, night, picture):
    styles = [night, picture("red_burst", 96)]
    steady, alone = (
        morph(pan[:25], styles, steady=on, pacing="linear").frames.mean((2, 3))
        for on in (True, False)
    )
    one_frame = (alone[-1] - alone[0]).norm() / 24
    assert (steady - alone).norm(dim=1).mean() < one_frame


def test_nothing_is_carried_across_a_cut(morph, pan, night, picture):
    dim = 0.4 * torch.stack([picture("cat", 96, 120)[..., i : i + 96] for i in range(8)])
    joined = morph(torch.cat([pan[:5], dim]), night).frames
    assert joined[:5].equal(morph(pan[:5], night).frames)
    assert joined[5:].equal(morph(dim, night).frames)


def test_cross_frame_attention_takes_the_place_of_following_motion(morph, pan, night):
    asked = morph(pan[:4], night, cross_frame=True).frames
    assert asked.equal(morph(pan[:4], night, cross_frame=True, steady=False).frames)
    with pytest.raises(ValueError, match="choose one"):
        morph(pan[:4], night, cross_frame=True, steady=True)
