"""Write the course without its solutions, with the manual that it links to.

python -m tools.handout [FOLDER]
"""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import nbformat

ROOT = Path(__file__).resolve().parents[1]
PAGES = ("*.md", "LICENSE", "docs/*.*", "notebooks/README.md", "data/**/*.md")


def copy_course(folder: Path, change: Callable[[nbformat.NotebookNode], None]) -> None:
    """Every page in its own place, so that the links between them hold."""
    for path in (path for pattern in PAGES for path in ROOT.glob(pattern)):
        copy = folder / path.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    for path in ROOT.glob("notebooks/*.ipynb"):
        notebook = nbformat.read(path, 4)
        change(notebook)
        nbformat.write(notebook, folder / path.relative_to(ROOT))


def drop_cells(notebook: nbformat.NotebookNode, tag: str) -> None:
    notebook.cells = [cell for cell in notebook.cells if tag not in cell.metadata.get("tags", ())]


def drop_solutions(notebook: nbformat.NotebookNode) -> None:
    drop_cells(notebook, "solution")
    for cell in notebook.cells:
        cell.metadata.pop("wrong", None)


def write(folder: Path) -> None:
    if folder.exists():  # Somebody may have worked in those notebooks.
        raise SystemExit(f"{folder} exists already; move it, or name another folder")
    copy_course(folder, drop_solutions)


if __name__ == "__main__":
    write(Path(sys.argv[1] if len(sys.argv) > 1 else "handout"))
