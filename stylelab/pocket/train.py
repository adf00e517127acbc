"""Train the pocket backbone: first to denoise, then also to use a painting's keys and values."""

from pathlib import Path
from random import Random

import torch
from PIL import Image
from safetensors.torch import save_file
from torch import Tensor
from tqdm.auto import trange

from stylelab.pocket.model import CONTEXT, PATCH, PatchCodec, build_scheduler, build_unet
from stylelab.pocket.objectives import denoising_loss, stylising_loss
from stylelab.pocket.pictures import paint, views
from stylelab.runtime import mixed_precision
from stylelab.soyo.backbone import Backbone
from stylelab.soyo.ddim import Schedule
from stylelab.soyo.hooks import self_attention_layers


def as_matrix(weight: Tensor) -> Tensor:
    """A view of a channels-last kernel as the matrix that Muon orthogonalises."""
    return weight.movedim(1, -1).view(len(weight), -1)


@torch.no_grad()
def attend_to_likeness(unet: torch.nn.Module) -> None:
    """Start each layer off fetching the token most like its query. From the usual random start,
    attention stays spread over the whole picture and never learns to copy a stroke."""
    for module in self_attention_layers(unet).values():
        match, carry = (torch.nn.init.orthogonal_(module.to_q.weight.clone()) for _ in range(2))
        module.to_q.weight.copy_(1.6 * match)
        module.to_k.weight.copy_(1.6 * match)
        module.to_v.weight.copy_(carry)
        module.to_out[0].weight.copy_(0.4 * carry.T)


def export(unet: torch.nn.Module, codec: PatchCodec, folder: Path) -> None:
    half = build_unet().half()
    half.load_state_dict(unet.state_dict())
    half.save_pretrained(folder / "unet")
    build_scheduler().save_pretrained(folder / "scheduler")
    save_file(codec.state_dict(), folder / "codec.safetensors")


def learning_rate(step: int, denoise: int, stylise: int) -> float:
    if step < denoise:
        return 2.5e-3 * min((step + 1) / 100, 1)
    return 1.2e-3 * min(1, (denoise + stylise - step) / (0.7 * stylise))


def train(
    photos: list[Image.Image], folder: Path, denoise: int, stylise: int, device: torch.device
) -> None:
    """Take so many steps of each stage into `folder`, carrying on from its checkpoint."""
    rng = Random(0)
    torch.manual_seed(0)
    images = photos + [paint(image, rng) for image in photos[::2]]
    codec = PatchCodec.fit(torch.cat([views(image, 1, 64, rng) for image in images])).to(device)
    unet = build_unet().to(device, memory_format=torch.channels_last)
    attend_to_likeness(unet)
    schedule = Schedule(build_scheduler().alphas_cumprod.tolist())
    prompt = torch.zeros(1, 1, CONTEXT, device=device)

    weights = dict(unet.named_parameters())
    hidden = [n for n, w in weights.items() if w.ndim > 1 and not n.startswith("conv_")]
    matrices = {n: as_matrix(weights[n].detach()) for n in hidden}
    optimisers = [
        torch.optim.Muon(matrices.values(), weight_decay=0.02, adjust_lr_fn="match_rms_adamw"),
        torch.optim.Adam([w for n, w in weights.items() if n not in hidden], betas=(0.9, 0.99)),
    ]
    parts, checkpoint, start = [unet, *optimisers], folder / "checkpoint.pt", 0
    if checkpoint.exists():
        start, *states = torch.load(checkpoint, device, weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)

    steps = denoise + stylise
    for step in (bar := trange(start, steps, initial=start, total=steps, mininterval=5)):
        rng.seed(step)
        torch.manual_seed(step)
        # A backbone caches the prompt's projections, which the last step has just changed.
        model = Backbone("pocket", unet, codec, PATCH, schedule, True, prompt)
        with mixed_precision(device):
            loss = denoising_loss(model, images, 4 if step < denoise else 2, rng)
            if step >= denoise:
                loss = loss + stylising_loss(model, photos, images, rng)
        unet.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(unet.parameters(), 1)
        for name, matrix in matrices.items():
            matrix.grad = as_matrix(weights[name].grad)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = learning_rate(step, denoise, stylise)
            optimiser.step()
        bar.set_postfix(loss=loss.item(), refresh=False)
        if (step + 1) % 100 == 0 or step + 1 == steps:
            export(unet, codec, folder)
            torch.save([step + 1, *(part.state_dict() for part in parts)], folder / "next.pt")
            (folder / "next.pt").replace(checkpoint)
