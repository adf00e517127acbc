"""Rerun notebooks and store their outputs, without anything that belongs to one machine or run.

python -m tools.refresh [NOTEBOOK ...]
"""

import sys
import tempfile
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOKS = sorted(Path(__file__).resolve().parents[1].glob("notebooks/*.ipynb"))
KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}
# GitHub cannot show widgets or videos; each of ours comes with a picture, which stays.
LIVE = ("application/vnd.jupyter.widget-view+json", "text/html")


def executed(path: Path, folder: Path) -> nbformat.NotebookNode:
    """Run it in `folder`, and print its time and the longest that a slider took to draw."""
    notebook, start = nbformat.read(path, 4), time.perf_counter()
    NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()
    shown = [o for cell in notebook.cells for o in cell.get("outputs", ()) if "data" in o]
    slider = max(output.metadata.pop("seconds", 0) for output in shown)
    print(f"{path.name}: {time.perf_counter() - start:.0f} s, slider {slider:.2f} s", flush=True)
    return notebook


def refresh(path: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:  # So that no benchmark finds an earlier run.
        notebook = executed(path, Path(scratch))
    notebook.metadata = {"kernelspec": KERNEL, "language_info": {"name": "python"}}
    for cell in notebook.cells:
        cell.metadata.pop("execution", None)
        if cell.cell_type == "code":
            cell.outputs = [o for o in cell.outputs if o.get("name") != "stderr"]
            for output in (o for o in cell.outputs if "image/jpeg" in o.get("data", ())):
                output.data = {k: v for k, v in output.data.items() if k not in LIVE}
            cell.outputs = [o for o in cell.outputs if LIVE[0] not in o.get("data", ())]
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for name in sys.argv[1:] or NOTEBOOKS:
        refresh(Path(name))
