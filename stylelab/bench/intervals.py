"""How sure a mean over cases is, and how few cases are too few to say."""

import numpy as np
import pandas as pd

RESAMPLES = 2000  # Of the bootstrap.
# Resampling fewer than these gives an interval that is far too narrow.
FEWEST_CASES = 8
FEWEST_OF_EACH = 4  # Different contents, and different styles.
ENOUGH = f"{FEWEST_CASES} cases, with {FEWEST_OF_EACH} different contents and as many styles"


def are_enough(values: pd.Series) -> bool:
    return len(values) >= FEWEST_CASES and min(values.unstack().shape) >= FEWEST_OF_EACH


def interval(values: pd.Series) -> tuple[float, float]:
    """95% for the mean of values indexed by (content, style). Cases that share a content or a
    style are not independent, so contents and styles are what is resampled."""
    grid = values.unstack().to_numpy(float)  # NaN where a content did not meet a style.
    rng = np.random.default_rng(0)

    def times_drawn(count: int) -> np.ndarray:
        return rng.multinomial(count, np.full(count, 1 / count), RESAMPLES)

    contents, styles = times_drawn(grid.shape[0]), times_drawn(grid.shape[1])
    totals = ((contents @ np.nan_to_num(grid)) * styles).sum(1)
    counts = ((contents @ ~np.isnan(grid)) * styles).sum(1)
    means = totals[counts > 0] / counts[counts > 0]
    return tuple(np.quantile(means, [0.025, 0.975]))
