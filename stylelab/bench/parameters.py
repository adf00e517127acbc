"""Read a benchmark notebook's parameters. Importing this is instant, so a mistake shows at once."""

import re
from dataclasses import fields
from typing import Any

from stylelab.options import BenchOptions

HEADING = "# Parameters"  # How our cell of parameters begins, and the one that papermill adds.
ASSIGNED = re.compile(r"^(\w+) *=", re.MULTILINE)


def read_parameters(notebook: dict[str, Any]) -> dict[str, Any]:
    """The options that are now set in a notebook's `globals()`.

    papermill only warns about a misspelt parameter, so whatever the latest cell of parameters
    sets must be an option. IPython keeps the cells that it has run in `In`.
    """
    names = [option.name for option in fields(BenchOptions)]
    cells = [cell for cell in notebook.get("In", ()) if cell.startswith(HEADING)]
    if cells:
        names += ASSIGNED.findall(cells[-1])
    given = {name: notebook[name] for name in names if name in notebook}
    BenchOptions.parse(given)
    return {name: value for name, value in given.items() if value is not None}
