"""Videos side by side. A page that cannot play them shows a film strip of each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from stylelab.api.result import STRIP, video_tag
from stylelab.media.clips import open_clip
from stylelab.media.pixels import to_pil, to_tensor
from stylelab.media.sheets import GAP, captioned
from stylelab.ops.resize import resize, scaled, shape_of
from stylelab.view.plots import as_jpeg, show

SHOWN_SIDE = 288  # Smaller frames are enlarged, so that flicker can be judged.


@dataclass(repr=False)
class Films:
    videos: Mapping[str, Tensor]
    fps: float

    def __repr__(self) -> str:
        return f"Films({', '.join(self.videos)})"

    def frame(self, index: int) -> Tensor:
        panels = []
        for name, video in self.videos.items():
            shape = shape_of(video)
            picture = to_pil(resize(video[index], scaled(shape, max(SHOWN_SIDE, min(shape)))))
            panels.append(to_tensor(captioned(picture, name, picture.width + GAP)))
        return torch.cat(panels, dim=2)

    def __len__(self) -> int:
        return min(map(len, self.videos.values()))

    def _repr_html_(self) -> str:
        frames = [self.frame(index) for index in range(len(self))]
        times = [index / self.fps for index in range(len(self) + 1)]
        return video_tag(frames, replace(open_clip(frames), times=times))

    def _repr_jpeg_(self) -> bytes:
        picks = torch.linspace(0, len(self) - 1, STRIP).round().long()
        return as_jpeg(show({name: video[picks] for name, video in self.videos.items()}))


def play(videos: Mapping[str, Tensor], fps: float = 12) -> Films:
    """Titled videos, each (N, 3, H, W) and all of one size."""
    return Films(videos, fps)
