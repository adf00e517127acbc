"""Slow, plain versions of both papers, sharing no logic with stylelab. The speed benchmark also
uses them as its baselines."""

import warnings
from functools import cache
from importlib import import_module
from unittest.mock import patch

import torch
import torch.nn.functional as F
from diffusers import DDIMInverseScheduler, DDIMScheduler


@cache
def monai():
    """The package. It decorates a class that we never use with a function that torch 2.16 lacks."""
    with patch.object(torch.jit, "interface", lambda kind: kind, create=True):
        return import_module("monai")


def authors_loop(content, style):
    """PixelShuffler's loop from MONAI's parts. Yields the MI after each step."""
    blocks, nets, losses = monai().networks.blocks, monai().networks.nets, monai().losses
    network = nets.UNet(2, 6, 2, (32, 64, 128, 128), (2, 2, 2), num_res_units=3).to(content.device)
    with warnings.catch_warnings(action="ignore"):
        warp, integrate = blocks.Warp("bilinear", "border"), blocks.DVF2DDF(7, "bilinear", "border")
    optimiser = torch.optim.Adam(network.parameters(), 3e-3)
    content, image = content[None], style[None]
    while True:
        image = warp(image, integrate(network(torch.cat([content, image], 1))))
        loss = losses.GlobalMutualInformationLoss()(image, content)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        image = image.detach()
        yield -loss.item()


class PlainSoyo:
    """Equations 2 to 8 as printed, on diffusers' own DDIM schedulers."""

    def __init__(self, unet, config, prompt, injected, steps, t_a=400):
        self.unet, self.prompt, self.injected, self.t_a = unet, prompt, injected, t_a
        self.forward, self.backward = (
            kind.from_config(config, clip_sample=False, prediction_type="epsilon")
            for kind in (DDIMScheduler, DDIMInverseScheduler)
        )
        self.forward.set_timesteps(steps)
        self.backward.set_timesteps(steps)
        self.predicts_v = config.get("prediction_type") == "v_prediction"

    def epsilon(self, z, t, qkv):
        def processor(name):
            def run(attn, x, **_):
                q, k, v = (
                    y.view(*y.shape[:2], attn.heads, -1).transpose(1, 2) for y in qkv(name, attn, x)
                )
                out = F.scaled_dot_product_attention(q, k, v)  # eq. 2
                return attn.to_out[0](out.transpose(1, 2).reshape(x.shape))

            return run

        before = self.unet.attn_processors
        self.unet.set_attn_processor(
            {
                n: processor(n.removesuffix(".processor")) if "attn1" in n else p
                for n, p in before.items()
            }
        )
        out = self.unet(
            z.to(self.prompt), int(t), self.prompt.expand(len(z), -1, -1)
        ).sample.float()
        self.unet.set_attn_processor(before)
        a = self.forward.alphas_cumprod[t].item()
        return a**0.5 * out + (1 - a) ** 0.5 * z if self.predicts_v else out

    @staticmethod
    def project(attn, x, video):
        around, last = x, len(x) - 1
        if video:  # eq. 3
            rows = [torch.cat([x[max(i - 1, 0)], x[i], x[min(i + 1, last)]]) for i in range(len(x))]
            around = torch.stack(rows)
        return attn.to_q(x), attn.to_k(around), attn.to_v(around)

    def invert(self, z, video):
        latents, features = {}, {}
        for t in self.backward.timesteps.tolist():

            def qkv(name, attn, x, t=t):
                q, k, v = self.project(attn, x, video)
                if name in self.injected:
                    features[t, name] = q if video else (k, v)
                return q, k, v

            z = latents[t] = self.backward.step(self.epsilon(z, t, qkv), t, z).prev_sample
        return latents, features

    def sample(self, content, first, second, alphas, stop_after=None):
        z, a = content[0][max(content[0])], alphas[:, None, None]
        for t in self.forward.timesteps.tolist()[:stop_after]:
            if t >= self.t_a:
                (s0, m0), (s1, m1), (s, m) = (
                    torch.std_mean(x, (2, 3), correction=0, keepdim=True)
                    for x in (first[0][t], second[0][t], z)
                )
                w = a[..., None]
                mean, std = (1 - w) * m0 + w * m1, (1 - w) * s0 + w * s1  # eq. 6, 7
                z = std * (z - m) / (s + 1e-5) + mean  # eq. 8

            def qkv(name, attn, x, t=t):
                q, k, v = self.project(attn, x, video=True)
                if name in self.injected:
                    q, pairs = (
                        content[1][t, name],
                        zip(first[1][t, name], second[1][t, name], strict=True),
                    )
                    k, v = (((1 - a) * x0 + a * x1).to(q) for x0, x1 in pairs)  # eq. 4, 5
                return q, k, v

            z = self.forward.step(self.epsilon(z, t, qkv), t, z).prev_sample
        return z

    def morph(self, frames, first, second, alphas, presample=0):
        inverted = self.invert(frames, True), self.invert(first, False), self.invert(second, False)
        if presample:  # Only for its cost: the alphas are given.
            self.sample(*inverted, alphas, presample)
        return self.sample(*inverted, alphas)


SD15_LAYERS = [
    f"up_blocks.{block}.attentions.{i}.transformer_blocks.0.attn1"
    for block, i in [(2, 1), (2, 2), (3, 0), (3, 1), (3, 2)]
]
SD15_SCHEDULE = {
    "beta_start": 0.00085,
    "beta_end": 0.012,
    "beta_schedule": "scaled_linear",
    "set_alpha_to_one": False,
    "steps_offset": 1,
}


def sd15_unet(**changes):
    """SD 1.5's UNet with random weights: diffusers' defaults but for the text width."""
    from diffusers import UNet2DConditionModel

    return UNet2DConditionModel(**{"sample_size": 64, "cross_attention_dim": 768} | changes)
