import pytest
import torch

from stylelab.bench.baselines import styleid
from stylelab.models.hooks import self_attention_layers
from stylelab.soyo.ddim import invert
from tests.oracles import SD15_SCHEDULE, PlainSoyo


@pytest.mark.parametrize(("alpha", "nearer"), [(0.25, 0), (0.75, 1)])
def test_the_styleid_row_is_styleid_as_printed(alpha, nearer, pocket, picture):
    photo = picture("cat", 48)[None]
    styles = torch.stack([picture(name, 48) for name in ("mosaic", "starry_night")])
    config = SD15_SCHEDULE | {"prediction_type": "v_prediction"}
    plain = PlainSoyo(pocket.unet, config, pocket.prompt, [*self_attention_layers(pocket.unet)], 3)
    latents, queries = plain.invert(pocket.encode(photo), video=True)
    inverted = [plain.invert(pocket.encode(style[None]), video=False) for style in styles]

    top = max(latents)
    (std, mean), (std0, mean0), (std1, mean1) = (
        torch.std_mean(x[top], (2, 3), correction=0, keepdim=True)
        for x in (latents, inverted[0][0], inverted[1][0])
    )
    z = std0.lerp(std1, alpha) * (latents[top] - mean) / (std + 1e-5) + mean0.lerp(mean1, alpha)
    for t in plain.forward.timesteps.tolist():

        def qkv(name, attention, x, t=t):
            q = 0.75 * queries[t, name] + 0.25 * attention.to_q(x)
            return 1.5 * q, *inverted[nearer][1][t, name]

        z = plain.forward.step(plain.epsilon(z, t, qkv), t, z).prev_sample

    ours = styleid(pocket, invert, photo, styles, torch.tensor([[1 - alpha, alpha]]), 3)
    assert (ours - pocket.decode(z)).abs().max() < 1e-3
