import pytest
import torch
import torch.nn.functional as F

import stylelab
from stylelab.ops.resize import resize
from stylelab.runtime import pick_device


@pytest.mark.parametrize("mode", ["bicubic", "bilinear"])
@pytest.mark.parametrize("shape", [(1, 1), (3, 400), (7, 9), (30, 40), (2000, 5)])
def test_shrinking_in_stages_gives_what_one_stage_does(mode, shape):
    """On a card, if there is one, where a single stage would be refused."""
    image = stylelab.load_image(stylelab.sample("mosaic"), 1500)
    ours = resize(image.to(pick_device()), shape, mode).cpu()
    theirs = F.interpolate(image[None], shape, mode=mode, antialias=True)[0]
    torch.testing.assert_close(ours, theirs, atol=0.01, rtol=0)
