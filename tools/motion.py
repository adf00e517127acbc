"""What following motion gains and costs, against painting each frame alone.

python -m tools.motion [DATA]

DATA is as for `stylelab bench morph`. Each of the first ten clips meets its own pair of styles.
"""

import sys

import pandas as pd
import torch
from torch import Tensor

import stylelab
from stylelab.bench import datasets, metrics
from stylelab.models.gram import gram_distance, grams
from stylelab.ops.resize import cover

SIZE, FRAMES, CASES = 256, 24, 10


def measured(clip: Tensor, styles: Tensor, steady: bool) -> dict[str, float]:
    result = stylelab.morph(clip, styles, steady=steady, progress=False).frames
    pure = result[3::4] if len(styles) == 1 else result[-1:]
    return {
        "Warp error": metrics.warp_error(result, clip),
        "Gram distance": float(gram_distance(grams(pure), grams(styles[-1])).mean()),
        "Sharpness": 255 * float(metrics.sharpness(result[-1:])),
    }


@torch.no_grad()
def main(data: str = "paper") -> None:
    dataset, rows = datasets.load("morph", data), []
    for path, pair in datasets.choose(dataset, str(min(CASES, len(dataset.styles)))):
        frames = stylelab.read_frames(path, SIZE, FRAMES)
        clip = torch.stack([cover(frame, (SIZE, SIZE)) for frame in frames])
        styles = torch.stack([datasets.square(style, SIZE) for style in pair])
        for count in (1, 2):
            for steady in (False, True):
                case = {"Clip": path.stem, "Styles": count, "Steady": steady}
                rows.append(case | measured(clip, styles[:count], steady))
    table = pd.DataFrame(rows).set_index(["Steady", "Styles", "Clip"])
    means = table.groupby(["Steady", "Styles"]).mean()
    print("Each clip, steady over alone:", table.loc[True] / table.loc[False], sep="\n")
    print("Means:", means, "Their ratios:", means.loc[True] / means.loc[False], sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
