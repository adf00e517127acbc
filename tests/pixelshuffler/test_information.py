import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import mutual_info_score

from stylelab import mutual_information
from stylelab.pixelshuffler.information import joint_distribution, parzen_window
from tests.oracles import monai


def plain_joint_distribution(a, b):
    """As it is defined: every pixel adds the product of its two memberships."""
    return parzen_window(a.flatten()).T @ parzen_window(b.flatten()) / a.numel()


@pytest.mark.parametrize("mixed", [0, 0.5, 0.9])
def test_value_and_gradient_agree_with_monai(mixed, picture):
    a = picture("astronaut")
    b = picture("starry_night").lerp(a, mixed).requires_grad_()
    ours, theirs = (
        mutual_information(a, b),
        -monai().losses.GlobalMutualInformationLoss()(b[None], a[None]),
    )
    assert ours.item() == pytest.approx(theirs.item(), rel=5e-3, abs=2e-4)
    gradients = [torch.autograd.grad(value, b)[0].flatten() for value in (ours, theirs)]
    assert torch.cosine_similarity(*gradients, dim=0) > 0.995
    assert gradients[0].norm() == pytest.approx(gradients[1].norm().item(), rel=0.02)


@given(st.integers(0, 1000), st.integers(1, 3000))
def test_the_histogram_gives_the_plain_joint_distribution(seed, count):
    a, b = torch.rand(2, count, generator=torch.Generator().manual_seed(seed))
    assert (joint_distribution(a, b) - plain_joint_distribution(a, b)).abs().sum() < 0.02
    a, b = (a * 255).round() / 255, (b * 255).round() / 255  # On the levels, they are equal.
    assert torch.allclose(joint_distribution(a, b), plain_joint_distribution(a, b), atol=1e-4)


def test_well_separated_levels_give_the_discrete_value():
    a = torch.randint(3, (5000,))
    b = (a + (torch.rand(5000) < 0.3)) % 3
    assert mutual_information(a / 2, b / 2) == pytest.approx(mutual_info_score(a, b), abs=1e-3)


@given(st.integers(0, 1000), st.integers(1, 500))
def test_symmetric_non_negative_and_blind_to_negation(seed, count):
    a, b = torch.rand(2, count, generator=torch.Generator().manual_seed(seed))
    value = mutual_information(a, b).item()
    assert value > -1e-4
    assert mutual_information(b, a) == pytest.approx(value, abs=1e-4)
    assert mutual_information(a, 1 - b) == pytest.approx(value, abs=1e-4)
