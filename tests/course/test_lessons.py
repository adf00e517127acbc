import ast
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pytest
from IPython.core.inputtransformer2 import TransformerManager

from tools import handout

FOLDER = Path(__file__).parents[2] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
LESSONS = [path for path in NOTEBOOKS if "benchmark" not in path.name]


def cells(path, kind="code", tag=None):
    of_kind = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == kind]
    return [cell for cell in of_kind if tag is None or tag in cell.metadata.get("tags", ())]


def as_python(cell):
    return TransformerManager().transform_cell(cell.source)


def bound_in(node):
    """The global names that some code assigns to."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        return {node.id}
    return set().union(*map(bound_in, ast.iter_child_nodes(node)))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_every_notebook_can_be_read_followed_and_run_again(path):
    code, [parameters] = cells(path), cells(path, tag="parameters")
    prose = "\n".join(cell.source for cell in cells(path, "markdown"))
    assert path.name in (FOLDER / "README.md").read_text(encoding="utf-8")
    assert path.stat().st_size < 1.3e6 and "widgets" not in nbformat.read(path, 4).metadata
    assert max(len(cell.source.splitlines()) for cell in code) <= 25
    assert all((FOLDER / link).exists() for link in re.findall(r"\]\((?!http)([^)#]+)", prose))
    following = [other.name for other in NOTEBOOKS if other > path][:1]
    assert re.findall(r"\*\*Next:\*\* \[.*\]\((.*)\)", prose) == following
    assert all("#" in line for line in parameters.source.splitlines())
    later = [bound_in(ast.parse(as_python(cell))) for cell in code if cell != parameters]
    assert not bound_in(ast.parse(parameters.source)) & set().union(*later)
    assert code[0].source == cells(NOTEBOOKS[0], tag="colab")[0].source


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_every_lesson_has_figures_an_explorer_and_an_exercise(path):
    outputs = [output for cell in cells(path) for output in cell.outputs]
    assert sum(len(cell.source.split()) for cell in cells(path, "markdown")) >= 800
    assert sum("image/jpeg" in output.get("data", ()) for output in outputs) >= 4
    assert any("flip_book" in output.get("metadata", ()) for output in outputs)
    [stub] = cells(path, tag="exercise")  # notebooks/conftest.py tries its check.
    assert "NotImplementedError" in stub.source
    solutions = cells(path, tag="solution")
    assert solutions and all(cell.outputs for cell in solutions)


@pytest.mark.parametrize(("colab", "installed"), [(True, False), (True, True), (False, False)])
def test_the_first_cell_installs_only_in_a_fresh_colab(colab, installed, tmp_path, monkeypatch):
    magics = []
    shell = SimpleNamespace(run_line_magic=lambda *line: magics.append(line))
    upload = SimpleNamespace(upload=lambda: {"my $(copy) (1).zip": b"zipped"})
    if colab:
        monkeypatch.setitem(sys.modules, "google.colab", SimpleNamespace(files=upload))
    monkeypatch.setattr("importlib.util.find_spec", lambda _: installed)
    monkeypatch.chdir(tmp_path)
    exec(as_python(cells(NOTEBOOKS[0])[0]), {"get_ipython": lambda: shell})
    wanted = colab and not installed
    assert magics == [("pip", "install ./stylelab.zip")] * wanted
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"zipped"] * wanted


def test_the_handout_has_the_exercises_and_no_solution(tmp_path):
    handout.write(folder := tmp_path / "handout")
    for path in LESSONS:
        copy = folder / "notebooks" / path.name
        assert cells(copy, tag="exercise") and "def solution" not in copy.read_text("utf-8")
        assert len(cells(copy)) == len(cells(path)) - len(cells(path, tag="solution"))
    assert (folder / "docs" / "departures.md").exists()
    with pytest.raises(SystemExit, match="exists already"):
        handout.write(folder)
