"""The package stays within the budgets that docs/architecture.md states."""

import re
from pathlib import Path

import stylelab

PACKAGE = Path(stylelab.__file__).parent
PAGE = Path(__file__).parents[1] / "docs" / "architecture.md"


def lines_in(pattern):
    files = list(PACKAGE.glob(pattern + "*.py" if pattern.endswith("/") else pattern))
    assert files, pattern
    return sum(len(file.read_text(encoding="utf-8").splitlines()) for file in files)


def test_each_layer_is_within_its_budget():
    rows = re.findall(r"(?m)^\| (`.*`) \| .* \| ([\d,]+) \|$", PAGE.read_text(encoding="utf-8"))
    assert len(rows) == 9
    for layer, budget in rows:
        names = re.findall(r"`(.*?)`", layer)
        assert sum(map(lines_in, names)) <= int(budget.replace(",", "")), layer
    assert lines_in("**/") < 9000
