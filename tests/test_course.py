import io
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import papermill
import pytest
import torch

from stylelab import view
from stylelab.bench.runner import Results

FOLDER = Path(__file__).parents[1] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_every_notebook_keeps_the_courses_promises(path):
    notebook = nbformat.read(path, 4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    assert sum("parameters" in cell.metadata.get("tags", []) for cell in code) == 1
    assert path.name in (FOLDER / "README.md").read_text(encoding="utf-8")
    assert path.stat().st_size < 1.3e6 and "widgets" not in notebook.metadata
    assert max(len(cell.source.splitlines()) for cell in code) <= 25
    assert all((FOLDER / link).exists() for link in re.findall(r"\]\((?!http)([^)#]+)", prose))
    if "benchmark" not in path.name:
        assert len(prose.split()) >= 800
        assert sum("image/jpeg" in o.get("data", ()) for cell in code for o in cell.outputs) >= 4
        assert any("explore(" in cell.source for cell in code)
        assert "tour" in path.name or prose.count("<details>") == prose.count("</details>") >= 2


@pytest.mark.parametrize(("name", "methods"), [("14", "sort,style"), ("15", "latent-adain")])
def test_benchmarks_take_parameters_and_refuse_misspelt_ones(name, methods, tmp_path):
    [path] = FOLDER.glob(f"{name}_benchmark*")
    given = {"methods": methods, "size": 32, "subset": 1, "output": str(tmp_path / "runs")}
    papermill.execute_notebook(path, tmp_path / "out.ipynb", given, progress_bar=False)
    results = Results.open(*(tmp_path / "runs").iterdir())
    assert results.settings["size"] == 32 and set(results.rows["method"]) == set(methods.split(","))
    with pytest.raises(papermill.PapermillExecutionError, match="unknown option 'sise'"):
        papermill.execute_notebook(path, tmp_path / "out.ipynb", {"sise": 32}, progress_bar=False)


def test_an_error_in_a_sliders_callback_is_raised(monkeypatch):
    monkeypatch.setenv("STYLELAB_QUICK", "1")
    with pytest.raises(ZeroDivisionError):
        view.explore(lambda x: view.show({str(1 / x): torch.rand(3, 4, 4)}), x=[0, 1, 2])


def test_a_name_in_a_title_stays_text():
    figure = view.show({r"$\nonsense$.png": torch.rand(3, 4, 4)}, title=r"$\nonsense$")
    figure.savefig(io.BytesIO())
    assert figure.axes[0].get_title() == r"$\nonsense$.png"


@pytest.fixture
def lab(tmp_path):
    """The address of a real JupyterLab that serves a copy of the warping lesson."""
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        stop = pytest.fail if os.environ.get("STYLELAB_REQUIRE_BROWSER") else pytest.skip
        stop("found neither chromium nor google-chrome on PATH")
    shutil.copy(FOLDER / "03_warping.ipynb", tmp_path)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port, token = free.getsockname()[1], secrets.token_hex()
    flags = ["--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}"]
    flags += [f"--IdentityProvider.token={token}", "--LabApp.expose_app_in_browser=True"]
    flags += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    flags += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    env = os.environ | {"STYLELAB_QUICK": "1", "JUPYTER_CONFIG_DIR": str(tmp_path / "config")}
    with subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *flags], cwd=tmp_path, env=env
    ) as server:
        for _ in range(240):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.5)
        yield browser, f"http://127.0.0.1:{port}/lab/tree/03_warping.ipynb?token={token}"
        server.terminate()


@pytest.mark.browser
def test_a_slider_redraws_its_picture_in_jupyterlab(lab):
    from playwright.sync_api import expect, sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=lab[0]).new_page()
        page.set_viewport_size(
            {"width": 1200, "height": 20_000}
        )  # JupyterLab draws what is in view.
        page.set_default_timeout(180_000)
        page.goto(lab[1])
        context = "window.jupyterapp?.shell.currentWidget?.sessionContext"
        page.wait_for_function(f"{context}?.session?.kernel?.status === 'idle'")
        page.evaluate("() => { window.jupyterapp.commands.execute('notebook:run-all-cells') }")
        picture = page.locator("img.widget-image").first
        before = picture.get_attribute("src")
        page.locator(".noUi-handle").first.press("ArrowRight")
        expect(picture).not_to_have_attribute("src", before, timeout=120_000)
        assert page.locator(".jp-RenderedText[data-mime-type$='error']").count() == 0
