"""Optical flow: where each pixel of one frame is in another, as a field for `warp`."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from stylelab.media.pixels import to_levels
from stylelab.ops.resize import local_mean, resize, shape_of, within
from stylelab.ops.statistics import luma
from stylelab.ops.warp import coordinates, warp

SIDE = 256  # Motion is found on frames of this square's area, and all pixels below are theirs.
SMALLEST = 32  # DIS needs this many pixels a side.
PATCH_STRIDE = 4  # Pixels between the patches that it matches.
GRID = 8  # Pixels between the places from which the camera's motion is fitted.
TEXTURE = 0.006  # A place with less contrast than this says nothing about motion.
TEXTURE_SIDE = 5  # Pixels over which that contrast is measured.
FEWEST = 8  # Textured places that a fit needs.
FIT = 1.0  # Pixels by which a place may miss the camera's motion, and still be scenery.
SPAN = 0.5  # Of the frame's width. Anything narrower is a subject, and not the scenery.
TRIPOD = 0.1  # Pixels. A camera that moves less is standing still.
NEIGHBOURHOOD = 9  # Pixels a side over which the camera's motion is compared with the flow.
HANDICAP, MARGIN = 1.1, 0.002  # The flow must match better by this factor and this much more.
HANDOVER = 5  # Pixels over which the one gives way to the other.
FAR_ABOVE = 2.0  # Times a bound. Going further only gives numbers so small that they are slow.
ROUND_TRIP = 2.0  # Pixels. A place that misses itself by more, there and back, was hidden.


@dataclass(frozen=True)
class Track:
    """The way from one frame to another: `warp(other, field)` looks like the first."""

    field: Tensor
    visible: Tensor  # The occlusion mask, (1, h, w): 1 where the other frame shows the same place.

    def then(self, onward: "Track") -> "Track":
        """On from the other frame to a third."""
        warped = warp(torch.cat([onward.field, onward.visible]), self.field)
        return Track(self.field + warped[:2], self.visible * warped[2:])


@dataclass(frozen=True)
class Motion:
    back: Track  # From a frame to the one before it.
    forward: Track  # From that one to this.


def below(values: Tensor, bound: float) -> Tensor:
    """1 well below the bound and 0 well above it, with no hard edge between."""
    ratio = (values / bound).clamp_max(FAR_ABOVE)
    return (-ratio.square().square()).exp()


def thumbnail(image: Tensor) -> Tensor:
    return resize(image, within(shape_of(image), SIDE), "bilinear")


def as_grey_array(image: Tensor) -> np.ndarray:
    height, width = shape_of(image)
    padding = 0, max(0, SMALLEST - width), 0, max(0, SMALLEST - height)
    return to_levels(F.pad(luma(image), padding, mode="replicate"))[0].numpy()


def dis_flow(image: Tensor, other: Tensor) -> Tensor:
    """Dense inverse search (Kroeger et al., 2016)."""
    solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    solver.setFinestScale(0)  # The preset stops at half size, and loses arms and legs.
    solver.setPatchStride(PATCH_STRIDE)
    solver.setVariationalRefinementIterations(0)  # `find_flow` does the smoothing that matters.
    flow = solver.calc(as_grey_array(image), as_grey_array(other), None)  # type: ignore[call-overload]
    height, width = shape_of(image)
    return torch.from_numpy(flow[:height, :width]).permute(2, 0, 1).contiguous()


def camera_flow(image: Tensor, flow: Tensor) -> Tensor:
    """The one shift, turn and zoom that most of the textured places agree on."""
    grey = luma(image)
    detail = (grey - local_mean(grey, TEXTURE_SIDE)).abs()
    textured = local_mean(detail, TEXTURE_SIDE)[0, ::GRID, ::GRID] > TEXTURE
    places = coordinates(flow)
    starts = places[:, ::GRID, ::GRID][:, textured].T.contiguous().numpy()
    moves = flow[:, ::GRID, ::GRID][:, textured].T.contiguous().numpy()
    standing = torch.zeros_like(flow)
    if len(starts) < FEWEST:
        return standing
    matrix, agree = cv2.estimateAffinePartial2D(starts, starts + moves, ransacReprojThreshold=FIT)
    if matrix is None or np.ptp(starts[agree[:, 0] > 0, 0]) < SPAN * flow.shape[2]:
        return standing
    fitted = torch.from_numpy(matrix).float()
    moved = torch.einsum("ij,jhw->ihw", fitted[:, :2], places) + fitted[:, 2, None, None]
    camera = moved - places
    return camera if camera.abs().mean() > TRIPOD else standing


def mismatch(image: Tensor, other: Tensor, side: int) -> Tensor:
    """(1, h, w): the root mean square difference around each pixel."""
    return local_mean((image - other).square().mean(0, keepdim=True), side).sqrt()


def find_flow(image: Tensor, other: Tensor) -> Tensor:
    """The field that warps `other` onto `image`: DIS, or the camera's motion wherever that fits as
    well. DIS can only guess in a blank sky, and drags a halo around a subject."""
    flow = dis_flow(image, other)
    camera = camera_flow(image, flow)
    by_flow = mismatch(image, warp(other, flow), NEIGHBOURHOOD)
    by_camera = mismatch(image, warp(other, camera), NEIGHBOURHOOD)
    is_scenery = by_camera < HANDICAP * by_flow + MARGIN
    return flow.lerp(camera, local_mean(is_scenery.float(), HANDOVER))


def track(there: Tensor, back: Tensor) -> Track:
    """A flow with its occlusion mask: a place is hidden if it leaves, or does not return."""
    height, width = shape_of(there)
    x, y = coordinates(there) + there
    inside = (x > -0.5) & (x < width - 0.5) & (y > -0.5) & (y < height - 0.5)
    miss = torch.hypot(*(there + warp(back, there)))
    return Track(there, (inside * below(miss, ROUND_TRIP))[None])


def find_motion(image: Tensor, last: Tensor) -> Motion:
    back, forward = find_flow(image, last), find_flow(last, image)
    return Motion(track(back, forward), track(forward, back))
