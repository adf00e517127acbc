"""The three losses of the paper's Table 1."""

from collections.abc import Callable

from torch import Tensor

from stylelab.models.features import lpips, vgg_features
from stylelab.ops.statistics import channel_statistics
from stylelab.pixelshuffler.information import mutual_information
from stylelab.runtime import mixed_precision

Loss = Callable[[Tensor, Tensor, Tensor], Tensor]  # (image, content, style) to a scalar
RampedLoss = Callable[[Tensor, float], Tensor]  # (image, fraction of the run done) to a scalar

STYLE_WEIGHT = 0.001


def texture_statistics(image: Tensor) -> tuple[Tensor, Tensor]:
    with mixed_precision(image.device):
        return channel_statistics(vgg_features(image, ["3_3"])[0])


def objective(loss: str | Loss, content: Tensor, style: Tensor) -> RampedLoss:
    """Bind a loss to its two images. As in the authors' code, second terms ramp up from zero."""

    def mi(image: Tensor, ramp: float) -> Tensor:
        return -mutual_information(content, image)  # L_MI, section 3.3

    def mi_lpips(image: Tensor, ramp: float) -> Tensor:
        with mixed_precision(image.device):
            distance = lpips(image, content)[0]
        return mi(image, ramp) + ramp * distance

    def mi_style(image: Tensor, ramp: float) -> Tensor:
        pairs = zip(texture_statistics(image), wanted, strict=True)
        return mi(image, ramp) + ramp * STYLE_WEIGHT * sum((a - b).abs().sum() for a, b in pairs)

    if callable(loss):
        return lambda image, _: loss(image, content, style)
    wanted = texture_statistics(style) if loss == "mi+style" else ()
    return {"mi": mi, "mi+lpips": mi_lpips, "mi+style": mi_style}[loss]
