"""Train the pocket backbone: to denoise, then also to copy, then also to stylise."""

from pathlib import Path
from random import Random

import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from torch import Tensor
from tqdm.auto import trange

from stylelab.media.images import SUFFIXES, load_image
from stylelab.media.pixels import to_pil
from stylelab.pocket.model import CONTEXT, PATCH, PatchCodec, build_scheduler, build_unet
from stylelab.pocket.objectives import copying_loss, denoising_loss, stylising_loss
from stylelab.pocket.pictures import paint, view
from stylelab.runtime import mixed_precision, pick_device
from stylelab.soyo.backbone import Backbone
from stylelab.soyo.ddim import Schedule

STAGES = (4400, 1700, 1300)  # Steps until copying joins in, until stylising does, and to the end.


def as_matrix(weight: Tensor) -> Tensor:
    """A view of a channels-last kernel as the matrix that Muon orthogonalises."""
    return weight.movedim(1, -1).view(len(weight), -1)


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
    photos: list[Image.Image], folder: Path, stages: tuple[int, int, int], device: torch.device
) -> None:
    """Take so many steps of each stage into `folder`, carrying on from its checkpoint."""
    (denoise, copy, stylise), rng = stages, Random(0)
    torch.manual_seed(0)
    images = photos + [paint(image, rng) for image in photos[::2]]
    codec = PatchCodec.fit(torch.stack([view(image, 64, rng) for image in images])).to(device)
    unet = build_unet().to(device, memory_format=torch.channels_last)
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
        codec.load_state_dict(load_file(folder / "codec.safetensors"))
        start, *states = torch.load(checkpoint, device, weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)

    steps = denoise + copy + stylise
    for step in (bar := trange(start, steps, initial=start, total=steps, mininterval=5)):
        rng.seed(step)
        torch.manual_seed(step)
        # A backbone caches the prompt's projections, which the last step has just changed.
        model = Backbone("pocket", unet, codec, PATCH, schedule, True, prompt)
        with mixed_precision(device):
            loss = denoising_loss(model, images, 16 if step < denoise else 3, rng)
            if step >= denoise + copy:
                loss = 0.5 * loss + 0.2 * copying_loss(model, images, 1, rng)
                loss = loss + stylising_loss(model, photos, images, rng)
            elif step >= denoise:
                loss = loss + 2 * copying_loss(model, images, 4, rng)
        unet.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(unet.parameters(), 1)
        for name, matrix in matrices.items():
            if weights[name].grad is not None:  # A one-token prompt leaves its queries unused.
                matrix.grad = as_matrix(weights[name].grad)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = learning_rate(step, denoise + copy, stylise)
            optimiser.step()
        bar.set_postfix(loss=loss.item(), refresh=False)
        if (step + 1) % 100 == 0 or step + 1 == steps:
            export(unet, codec, folder)
            torch.save([step + 1, *(part.state_dict() for part in parts)], folder / "next.pt")
            (folder / "next.pt").replace(checkpoint)


def train_on_folder(images: Path, output: Path, scale: float, device: str) -> None:
    if output.exists() and any(output.iterdir()) and not (output / "checkpoint.pt").exists():
        raise FileExistsError(f"{output}: holds other files; choose a new folder")
    paths = [path for path in sorted(images.iterdir()) if path.suffix.lower() in SUFFIXES]
    if not paths:
        raise ValueError(f"{images}: holds no images to train on")
    photos = [to_pil(load_image(path, 384)) for path in paths]
    denoise, copy, stylise = (max(1, round(steps * scale)) for steps in STAGES)
    train(photos, output, (denoise, copy, stylise), pick_device(device))
