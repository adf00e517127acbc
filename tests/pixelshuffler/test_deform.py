import pytest
import torch

import stylelab
from stylelab.models.features import lpips
from stylelab.pixelshuffler.losses import objective, texture_statistics


@pytest.mark.parametrize("feedback", [True, False])
def test_it_runs_exactly_the_steps_asked_and_raises_mi(feedback, picture):
    content, style = picture("coffee", 45, 50), picture("mosaic", 45, 50)
    steps = list(stylelab.deform(content, style, steps=60, feedback=feedback))
    assert [step.number for step in steps] == list(range(1, 61))
    reached = stylelab.mutual_information(content, steps[-1].image)
    assert reached > 2 * stylelab.mutual_information(content, style)
    assert feedback or torch.allclose(stylelab.warp(style, steps[-1].field), steps[-1].image)


def test_the_feedback_field_is_the_composition_of_the_steps(picture):
    ramp = torch.linspace(0, 1, 48).expand(3, 48, 48)  # Resampling cannot blur a ramp.
    *_, last = stylelab.deform(picture("cat", 48), ramp, steps=8)
    inner = (..., slice(12, -12), slice(12, -12))
    assert (last.image - ramp)[inner].abs().max() > 0.02
    assert torch.allclose(stylelab.warp(ramp, last.field)[inner], last.image[inner], atol=1e-4)


def test_it_stops_on_convergence_unless_steps_are_given(picture):
    def flat(image, content, style):
        return image.mean() * 0 + 1

    pair = picture("cat", 16), picture("mosaic", 16)
    assert len(list(stylelab.deform(*pair, flat))) == 200
    assert len(list(stylelab.deform(*pair, flat, steps=205))) == 205
    assert list(stylelab.deform(*pair, flat, steps=0)) == []


def test_a_users_loss_is_minimised_and_a_broken_one_stops_the_run(picture):
    content, style = picture("cat", 32), picture("mosaic", 32)
    how = {"method": "deform", "steps": 30}
    dark = stylelab.shuffle(content, style, loss=lambda image, c, s: image.mean(), **how)
    assert dark.image.mean() < style.mean() - 0.05
    with pytest.raises(FloatingPointError):
        stylelab.shuffle(content, style, loss=lambda image, c, s: image.mean() / 0, **how)


def test_second_terms_ramp_up_to_their_weights(picture):
    image, content, style = picture("coffee"), picture("cat"), picture("mosaic")
    gaps = zip(texture_statistics(image), texture_statistics(style), strict=True)
    terms = {
        "mi+lpips": lpips(image, content),
        "mi+style": sum((a - b).norm() for a, b in gaps) / 1000,
    }
    for name, term in terms.items():
        loss = objective(name, content, style)
        assert loss(image, 0) == -stylelab.mutual_information(content, image)
        assert loss(image, 1) - loss(image, 0) == pytest.approx(float(term), rel=0.02)
