"""Two adversaries that say of each patch whether it belongs to a given painting.

Both are projection discriminators (Miyato and Koyama): a patch's score is the dot product of its
embedding with the painting's. One looks at pixels and the other at VGG16's features.
"""

from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tools.training.distances import mean_and_deviation, places
from tools.training.seen import Seen

DESCRIBED = {"1_2": 64, "2_2": 128, "3_3": 256}  # The layers that describe a painting: channels.
JUDGED = {"2_2": 3, "3_3": 2}  # The layers that the feature critic judges: every so many places.
EMBEDDING = 128  # Numbers that describe a painting, and each patch that is judged.
LEAK = 0.2  # The activation's slope below zero.
SCORE_SCALE = 0.25  # Keeps the first scores near zero.
# These bring each kind of input to about zero mean and unit size.
DESCRIPTION_CENTRE, FEATURE_CENTRE, PIXEL_GAIN = 0.7, 0.5, 4

MISMATCHED = 0.25  # The share of the fakes that are real paintings under another's description.
SCORE_PENALTY = 0.01  # Stops the scores from drifting apart.
INSTANCE_NOISE = 0.01  # Hides differences that are too faint to see.


def describe(paintings: Seen) -> Tensor:
    """What the critics are told of each painting: its features' means and deviations."""
    moments = [mean_and_deviation(paintings.features[layer]) for layer in DESCRIBED]
    return torch.cat(moments, dim=1).log1p() - DESCRIPTION_CENTRE


class Critic(nn.Module):
    """Judges patches of two sizes."""

    def __init__(self) -> None:
        super().__init__()
        self.painting = nn.Sequential(
            nn.Linear(2 * sum(DESCRIBED.values()), 2 * EMBEDDING),
            nn.SiLU(),
            nn.Linear(2 * EMBEDDING, 2 * EMBEDDING),
        )

    def patches(self, seen: Seen) -> list[Tensor]:
        """An (N, places, EMBEDDING) tensor for each size."""
        raise NotImplementedError

    def forward(self, seen: Seen, description: Tensor) -> Tensor:
        """(N, patches) logits, which are positive where a patch looks genuine."""
        paintings = self.painting(description).chunk(2, dim=1)
        sizes = zip(self.patches(seen), paintings, strict=True)
        scores = [torch.einsum("npc,nc->np", patches, painting) for patches, painting in sizes]
        return SCORE_SCALE * torch.cat(scores, dim=1)


def halving(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 4, stride=2, padding=1), nn.LeakyReLU(LEAK))


def patch_head(inputs: int, stride: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, EMBEDDING, 3, stride, padding=1), nn.LeakyReLU(LEAK))


def feature_head(inputs: int, hidden: int = 192) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, hidden),
        nn.LeakyReLU(LEAK),
        nn.Linear(hidden, EMBEDDING),
        nn.LeakyReLU(LEAK),
    )


class PixelCritic(Critic):
    def __init__(self) -> None:
        super().__init__()
        self.to_quarter = nn.Sequential(halving(3, 64), halving(64, 128))
        self.to_eighth = halving(128, 192)
        self.small = patch_head(128, stride=2)  # So both sizes have as many patches.
        self.large = patch_head(192, stride=1)

    def patches(self, seen: Seen) -> list[Tensor]:
        quarter = self.to_quarter(PIXEL_GAIN * (seen.images - 0.5))
        eighth = self.to_eighth(quarter)
        return [places(self.small(quarter)), places(self.large(eighth))]


class FeatureCritic(Critic):
    def __init__(self) -> None:
        super().__init__()
        self.heads = nn.ModuleDict({layer: feature_head(DESCRIBED[layer]) for layer in JUDGED})

    def patches(self, seen: Seen) -> list[Tensor]:
        embeddings = []
        for layer, stride in JUDGED.items():
            features = places(seen.features[layer][..., ::stride, ::stride])
            embeddings.append(self.heads[layer](features.log1p() - FEATURE_CENTRE))
        return embeddings


def build_critics() -> nn.ModuleDict:
    """By the names of their terms in the loss."""
    return nn.ModuleDict({"pixel_critic": PixelCritic(), "feature_critic": FeatureCritic()})


def generator_loss(scores: Tensor) -> Tensor:
    """-log P(genuine): what the UNet lowers for its results, and a critic for real paintings."""
    return F.softplus(-scores).mean()


def with_noise(seen: Seen) -> Seen:
    return replace(seen, images=seen.images + INSTANCE_NOISE * torch.randn_like(seen.images))


def critic_loss(critic: nn.Module, paintings: Seen, results: Seen) -> Tensor:
    """Accept each painting, and reject both its imitation and another painting in its place."""
    description = describe(paintings)
    genuine = critic(with_noise(paintings), description)
    imitated = critic(with_noise(results), description)
    mismatched = critic(with_noise(paintings), description.roll(1, dims=0))
    fakes = torch.lerp(generator_loss(-imitated), generator_loss(-mismatched), MISMATCHED)
    drift = torch.cat([genuine, imitated, mismatched]).square().mean()
    return generator_loss(genuine) + fakes + SCORE_PENALTY * drift
