import pytest
import torch

from stylelab.shuffling.matching import STRIDE, grow


def grown(keys, slack, seed):
    """Two neighbouring patches, matched at columns 0 and 9 of a painting one row high."""
    places = torch.tensor([[[0, 0]], [[0, 9]]])
    rng = torch.Generator().manual_seed(seed)
    return grow(places, torch.zeros(1, 2, 1), keys.view(1, -1, 1), slack, rng)[1, 0].tolist()


@pytest.mark.parametrize("seed", range(4))
def test_a_patch_continues_its_higher_ranked_neighbour_if_it_can_afford_to(seed):
    left, right = torch.rand(2, generator=torch.Generator().manual_seed(seed))
    keys = torch.full((12,), 100.0)
    keys[[0, 9]] = 1  # Their own matches cost 1,
    keys[[STRIDE, 9 - STRIDE]] = 2  # and continuing the other costs 4.
    assert grown(keys, 3.9, seed) == [0, 9]
    assert grown(keys, 4.1, seed) == ([0, STRIDE] if left > right else [9 - STRIDE, 9])


def test_a_piece_never_grows_past_the_paintings_edge():
    places = torch.randint(5, (2, 20, 20))
    how = torch.zeros(20, 20, 1), torch.ones(5, 5, 1), 2, torch.Generator().manual_seed(0)
    after = grow(places, *how)
    assert after.min() >= 0 and after.max() < 5
    continued = [(x[1].diff(dim=1) == STRIDE).sum() for x in (places, after)]
    assert continued[1] > continued[0]
