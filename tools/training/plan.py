"""How much is trained, how fast, and on how large a batch."""

import math
from dataclasses import dataclass, replace

import torch

FEWEST_STEPS = 2  # Through the pipeline, however small the scale.
DENOISING_HASTE = 1.5  # Denoising alone bears a higher learning rate.
WARM_UP_STEPS, WARM_UP_SHARE = 200, 0.1  # The rate rises for the shorter of these two.
DECAY_SHARE = 0.55  # The rate falls to zero over this share of the run.
AVERAGED_STEPS, AVERAGED_SHARE = 250, 0.1  # The running average remembers the shorter of these.


@dataclass(frozen=True)
class Layout:
    """A batch is made of pairs of frames, and the two frames of a pair share a style."""

    size: int  # Pixels a side, a multiple of 16.
    copies: int  # Pairs that are spoiled views of their own style.
    shifts: int  # Pairs that are two shifted views of one photo.
    unrelated: int  # Pairs of two different photos.
    denoised: int  # Further pictures, which are only denoised.

    @property
    def pairs(self) -> int:
        return self.copies + self.shifts + self.unrelated


@dataclass(frozen=True)
class Plan:
    layout: Layout
    denoising_steps: int  # These come first, and train an ordinary diffusion model.
    pipeline_steps: int
    peak_rate: float
    generated_styles: int
    round_length: int  # Steps whose states are collected together. A checkpoint follows a round.

    @property
    def steps(self) -> int:
        return self.denoising_steps + self.pipeline_steps

    @property
    def average_share(self) -> float:
        """How far the running average of the weights moves towards them at each step."""
        return 1 / max(1, min(AVERAGED_STEPS, AVERAGED_SHARE * self.steps))

    def rate(self, step: int) -> float:
        rising = (step + 1) / min(WARM_UP_STEPS, WARM_UP_SHARE * self.steps)
        falling = (self.steps - step) / (DECAY_SHARE * self.steps)
        haste = DENOISING_HASTE if step < self.denoising_steps else 1
        return self.peak_rate * haste * min(rising, 1, falling)

    def round_end(self, step: int) -> int:
        """Where the round that starts at `step` ends. No round spans both stages."""
        stage_end = self.denoising_steps if step < self.denoising_steps else self.steps
        return min(step + self.round_length, stage_end)

    def scaled(self, scale: float) -> "Plan":
        pipeline_steps = max(FEWEST_STEPS, round(scale * self.pipeline_steps))
        denoising_steps = round(scale * self.denoising_steps)
        return replace(
            self,
            denoising_steps=max(1, denoising_steps) if self.denoising_steps else 0,
            pipeline_steps=pipeline_steps,
            generated_styles=min(self.generated_styles, pipeline_steps),  # Each takes time to draw.
        )


# The shipped weights were made with FULL's batch and rate, in about as many steps.
FULL = Plan(
    Layout(size=208, copies=4, shifts=4, unrelated=8, denoised=8),
    denoising_steps=2500,
    pipeline_steps=25_000,
    peak_rate=1.6e-3,
    generated_styles=4000,
    round_length=50,
)
SMALL = Plan(
    Layout(size=96, copies=1, shifts=1, unrelated=1, denoised=2),
    denoising_steps=1000,
    pipeline_steps=2000,
    peak_rate=1e-3,
    generated_styles=400,
    round_length=25,
)
FULL_TUNING = replace(FULL, denoising_steps=0, pipeline_steps=1000, peak_rate=1e-4)
SMALL_TUNING = replace(SMALL, denoising_steps=0, pipeline_steps=100, peak_rate=5e-5)


def plan_for(device: torch.device, scale: float, fine_tuning: bool) -> Plan:
    """Only a CUDA card gets the full batch. `scale` multiplies the steps."""
    if not 0 <= scale < math.inf:
        raise ValueError(f"--scale must be a number from 0 upwards, not {scale!r}")
    if device.type == "cuda":
        return (FULL_TUNING if fine_tuning else FULL).scaled(scale)
    return (SMALL_TUNING if fine_tuning else SMALL).scaled(scale)
