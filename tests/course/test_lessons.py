import ast
import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pytest
from IPython.core.inputtransformer2 import TransformerManager

from tools import address, handout

FOLDER = Path(__file__).parents[2] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
LESSONS = [path for path in NOTEBOOKS if "benchmark" not in path.name]
REPOSITORY = "https://example.org/course/stylelab.git"
WHEEL = "stylelab-1.0-py3-none-any.whl"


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


class Colab:
    """Runs a first cell in the present folder, and notes what it asks of the student and of pip."""

    def __init__(self):
        self.chosen, self.asked, self.pip, self.names = [], False, [], {}

    def upload(self):
        self.asked = True
        return {name: Path(name).touch() for name in self.chosen}

    def run_line_magic(self, magic, line):
        assert magic == "pip"
        self.pip.append(line.format_map(self.names))

    def run(self, path=NOTEBOOKS[0]):
        self.names["get_ipython"] = lambda: self
        exec(as_python(cells(path)[0]), self.names)


@pytest.fixture
def colab(tmp_path, monkeypatch):
    stand_in = Colab()
    monkeypatch.setitem(sys.modules, "google.colab", SimpleNamespace(files=stand_in))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return stand_in


@pytest.fixture
def addressed(tmp_path):
    """A copy of the first lesson that knows the repository's address."""
    copy = Path(shutil.copy(NOTEBOOKS[0], tmp_path))
    address.write(REPOSITORY, tmp_path)
    return copy


@pytest.fixture
def unaddressed(tmp_path):
    """The first cell as it is without an address, whether or not the course has one."""
    [cell] = cells(NOTEBOOKS[0], tag="colab")
    cell.source = re.sub('ADDRESS = ".*"', 'ADDRESS = ""', cell.source)
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), path := tmp_path / "bare.ipynb")
    return path


def installing(origin):
    return [
        "list --format=freeze --exclude=imageio-ffmpeg > pins.txt",
        f"install --quiet --constraint=pins.txt {origin} || pip install {origin}",
    ]


def test_the_first_cell_does_nothing_outside_colab(colab, monkeypatch):
    monkeypatch.delitem(sys.modules, "google.colab")
    colab.run()
    assert not colab.asked and not colab.pip


def test_the_first_cell_installs_only_once(colab, monkeypatch):
    monkeypatch.setattr("shutil.which", {"stylelab": "bin/stylelab"}.get)
    colab.run()
    assert not colab.asked and not colab.pip


@pytest.mark.parametrize("name", [WHEEL, "my $(copy) 'of' {it} (1).zip"])
def test_colab_asks_for_a_file_and_the_shell_leaves_its_name_whole(name, colab, unaddressed):
    colab.chosen = [name]
    Path("stylelab").mkdir()
    Path("stylelab notes.txt").touch()
    colab.run(unaddressed)
    origin = Path(name).resolve().as_uri()
    assert colab.pip == installing(origin) and shlex.quote(origin) == origin


def test_a_cancelled_upload_says_what_to_do(colab, unaddressed):
    with pytest.raises(AssertionError, match="Run this cell again"):
        colab.run(unaddressed)
    assert not colab.pip


@pytest.mark.parametrize("newest", [WHEEL, "stylelab-main.zip", f"drive/MyDrive/{WHEEL}"])
def test_colab_takes_the_newest_file_that_is_there(newest, colab, addressed):
    Path("drive/MyDrive").mkdir(parents=True)
    for name in (newest, "stylelab.zip", "drive/MyDrive/stylelab.zip"):
        Path(name).touch()
        os.utime(name, (0, 2e9 if name == newest else 1e9))
    colab.run(addressed)
    assert not colab.asked and colab.pip == installing(Path(newest).resolve().as_uri())


def test_colab_installs_from_the_address_without_asking(colab, addressed):
    colab.run(addressed)
    assert not colab.asked and colab.pip == installing(f"git+{REPOSITORY}")


def test_an_address_changes_one_line_and_can_be_changed_again(addressed):
    address.write(REPOSITORY + "@v2", addressed.parent)
    before, after = (path.read_text("utf-8").splitlines() for path in (NOTEBOOKS[0], addressed))
    [changed] = [new for old, new in zip(before, after, strict=True) if new != old]
    assert changed.count(REPOSITORY) == 1 and "@v2" in changed


@pytest.mark.parametrize("bad", ["", "git@example.org:a/b.git", REPOSITORY + "?a&b", "https://a b"])
def test_an_address_that_colab_could_not_use_is_refused(bad, tmp_path):
    with pytest.raises(SystemExit, match="starting with https://"):
        address.write(bad, tmp_path)


def test_the_handout_has_the_exercises_and_no_solution(tmp_path):
    handout.write(folder := tmp_path / "handout")
    for path in LESSONS:
        copy = folder / "notebooks" / path.name
        assert cells(copy, tag="exercise") and "def solution" not in copy.read_text("utf-8")
        assert len(cells(copy)) == len(cells(path)) - len(cells(path, tag="solution"))
    assert (folder / "docs" / "departures.md").exists()
    with pytest.raises(SystemExit, match="exists already"):
        handout.write(folder)
