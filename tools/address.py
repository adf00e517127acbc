"""Tell every notebook the address of the repository, so that Colab installs from there.

python -m tools.address ADDRESS
"""

import re
import sys
from pathlib import Path

import nbformat

from tools.handout import ROOT


def write(address: str, folder: Path) -> None:
    if not re.fullmatch(r"https://[\w./:@%+~-]+", address):  # The cell hands it to a shell.
        raise SystemExit("give one address to clone from, starting with https://")
    for path in folder.glob("*.ipynb"):
        notebook = nbformat.read(path, 4)
        [cell] = [cell for cell in notebook.cells if "colab" in cell.metadata.get("tags", ())]
        cell.source = re.sub(r'(?m)^ADDRESS = ".*"', f'ADDRESS = "{address}"', cell.source)
        nbformat.write(notebook, path)


if __name__ == "__main__":
    write(" ".join(sys.argv[1:]), ROOT / "notebooks")
