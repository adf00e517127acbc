import sys
from pathlib import Path

import nbformat
import papermill
import pytest
from IPython.core.interactiveshell import InteractiveShell

FOLDER = Path(__file__).parents[2] / "notebooks"
METHODS = {"14": "sort,style", "15": "latent-adain"}


@pytest.fixture
def shell(tmp_path, monkeypatch):
    """A kernel's own interpreter, in this process, where the networks are already loaded."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setenv("STYLELAB_QUICK", "1")
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # IPython replaces it.
    yield InteractiveShell.instance()
    InteractiveShell.clear_instance()


def notebook(number):
    [path] = FOLDER.glob(f"{number}_benchmark*")
    return path


def live_cells(path):
    """The parameters, the live run and what it needs, without the figures and example pictures."""
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    code = [cell.source for cell in cells if "colab" not in cell.metadata.get("tags", ())]
    needed = ("# Parameters", "import ", "recorded = ", "shown = ", "live = ")
    return [source for source in code if any(sign in source for sign in needed)]


def run_all(shell, cells):
    for cell in cells:
        shell.run_cell(cell, store_history=True).raise_error()
    return shell.user_ns["live"]


@pytest.mark.usefixtures("quick_metrics")
@pytest.mark.parametrize("number", METHODS)
def test_papermills_parameters_count_and_so_do_edits_before_a_second_run(number, shell):
    given = {"methods": METHODS[number], "size": 32, "subset": 1, "output": "first"}
    papermill.execute_notebook(notebook(number), "given.ipynb", given, prepare_only=True)
    first = run_all(shell, live_cells("given.ipynb"))
    assert first.settings["size"] == 32 and first.folder.parent.name == "first"
    assert first.methods == METHODS[number].split(",")

    parameters, *rest = live_cells(notebook(number))
    edited = parameters.replace("size = None", "size = 40")
    edited = edited.replace("methods = None", f"methods = {first.methods[0]!r}")
    second = run_all(shell, [edited, *rest])
    assert second.settings["size"] == 40 and second.folder.parent.name == "runs"
    assert run_all(shell, rest).folder == second.folder  # Running on from a later cell.
    with pytest.raises(TypeError, match="unknown option 'sise'"):
        run_all(shell, [edited + "\nsise = 32", *rest])


@pytest.mark.parametrize("number", METHODS)
def test_a_misspelt_papermill_parameter_is_refused(number, tmp_path):
    with pytest.raises(papermill.PapermillExecutionError, match="unknown option 'sise'"):
        papermill.execute_notebook(
            notebook(number), tmp_path / "out.ipynb", {"sise": 32}, progress_bar=False, cwd=tmp_path
        )
