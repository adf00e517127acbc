"""Rerun notebooks and store their outputs, without anything that belongs to one machine or run.

python -m tools.refresh [NOTEBOOK ...]
"""

import sys
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient

KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}
# GitHub cannot show widgets or videos; each of ours comes with a picture, which stays.
LIVE = ("application/vnd.jupyter.widget-view+json", "text/html")


def refresh(path: Path) -> None:
    notebook, start, widgets = nbformat.read(path, 4), time.perf_counter(), [0.0]
    NotebookClient(notebook, resources={"metadata": {"path": path.parent}}).execute()
    notebook.metadata = {"kernelspec": KERNEL, "language_info": {"name": "python"}}
    for cell in notebook.cells:
        cell.metadata.pop("execution", None)
        if cell.cell_type == "code":
            cell.outputs = [o for o in cell.outputs if o.get("name") != "stderr"]
            for output in (o for o in cell.outputs if "data" in o):
                widgets.append(output.metadata.pop("seconds", 0))
                if "image/jpeg" in output.data:
                    output.data = {k: v for k, v in output.data.items() if k not in LIVE}
            cell.outputs = [o for o in cell.outputs if LIVE[0] not in o.get("data", ())]
    nbformat.write(notebook, path)
    seconds, megabytes = time.perf_counter() - start, path.stat().st_size / 1e6
    print(
        f"{path.name}: {seconds:.0f} s, slider {max(widgets):.2f} s, {megabytes:.2f} MB", flush=True
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or sorted(Path("notebooks").glob("*.ipynb")):
        refresh(Path(name))
