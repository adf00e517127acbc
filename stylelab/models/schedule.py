"""A diffusion model's noise schedule, and one deterministic DDIM step along it."""

from dataclasses import dataclass

from torch import Tensor

CLEAN = -1  # The timestep of a latent with no noise to remove.


@dataclass(frozen=True)
class Schedule:
    alpha_bar: list[float]  # The share of the variance that is still signal, for each t.
    offset: int = 1

    def scales(self, t: int) -> tuple[float, float]:
        """The factors in z_t = signal * x_0 + noise * epsilon (SOYO's eq. 1, applied t times)."""
        alpha_bar = self.alpha_bar[max(t, 0)]
        return alpha_bar**0.5, (1 - alpha_bar) ** 0.5

    def timesteps(self, steps: int, skip_first: bool = False) -> list[int]:
        """From least to most noise: 1, 21, ..., 981 for 50 steps. The first moves next to nothing,
        so `skip_first` spends that step further up: one step is then at 501."""
        if skip_first:
            return self.timesteps(steps + 1)[1:]
        most = len(self.alpha_bar) - self.offset
        if not 1 <= steps <= most:
            raise ValueError(f"this model takes from 1 to {most} diffusion steps, not {steps}")
        stride = len(self.alpha_bar) // steps
        return [index * stride + self.offset for index in range(steps)]

    def predict_clean(self, z: Tensor, epsilon: Tensor, t: int) -> Tensor:
        signal, noise = self.scales(t)
        return (z - noise * epsilon) / signal

    def move(self, z: Tensor, epsilon: Tensor, t: int, to: int) -> Tensor:
        """One DDIM step from t: sampling if `to` is smaller, inversion if it is larger."""
        signal, noise = self.scales(to)
        return signal * self.predict_clean(z, epsilon, t) + noise * epsilon
