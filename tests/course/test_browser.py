import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tools import handout

pytestmark = pytest.mark.browser

ROOT = Path(__file__).parents[2]
LESSON = "notebooks/09_attention.ipynb"
CONTEXT = "window.jupyterapp?.shell.currentWidget?.sessionContext"
PATIENCE = 180_000  # Milliseconds.


@pytest.fixture
def page():
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        stop = pytest.fail if os.environ.get("STYLELAB_REQUIRE_BROWSER") else pytest.skip
        stop("found neither chromium nor google-chrome on PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser).new_page()
        page.set_default_timeout(PATIENCE)
        expect.set_options(timeout=PATIENCE)
        yield page


@pytest.fixture
def lab(tmp_path):
    """The address and token of JupyterLab, started as `make lab` does, in a copy of the course."""
    handout.write(course := tmp_path / "course")
    shutil.copytree(ROOT / "tools" / "lab", course / "tools" / "lab")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port, token = free.getsockname()[1], secrets.token_hex()
    flags = ["--config=tools/lab/jupyter_lab_config.json"]
    flags += ["--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}"]
    flags += [f"--IdentityProvider.token={token}", "--LabApp.expose_app_in_browser=True"]
    flags += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    flags += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    env = os.environ | {"STYLELAB_QUICK": "1", "JUPYTER_CONFIG_DIR": str(tmp_path / "config")}
    command = [sys.executable, "-m", "jupyterlab", *flags]
    with subprocess.Popen(command, cwd=course, env=env) as server:
        for _ in range(240):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}", token
        server.terminate()


def command(page, name, **arguments):
    page.evaluate(
        "async ([n, a]) => { await jupyterapp.commands.execute(n, a) }", [name, arguments]
    )


def wait_for(page, path):
    page.wait_for_function(f"{CONTEXT}?.path === '{path}'")
    page.wait_for_function(f"{CONTEXT}?.session?.kernel?.status === 'idle'")


def test_a_lesson_runs_twice_is_explored_and_keeps_its_picture_when_reopened(page, lab):
    address, token = lab
    page.set_viewport_size({"width": 1200, "height": 20_000})  # JupyterLab draws what is in view.
    page.goto(f"{address}/?token={token}")
    wait_for(page, "notebooks/01_tour.ipynb")
    command(page, "docmanager:open", path=LESSON)
    wait_for(page, LESSON)
    for _ in range(2):
        command(page, "notebook:run-all-cells")
    lesson = page.locator(".jp-NotebookPanel", has_text="Attention is a soft look-up")
    expect(lesson.get_by_text("Pictures of 64 px")).to_be_visible()
    expect(lesson.get_by_text("Not written yet")).to_be_visible()
    red = "[data-mime-type$='error'], [data-mime-type$='stderr']"
    assert page.locator(red).count() == 0

    explorer = lesson.locator(".jp-CodeCell", has_text="view.explore(")
    picture = explorer.locator(".jp-RenderedImage img")
    photo = explorer.locator("img.widget-image").bounding_box()
    corner = explorer.locator(".widget-button").last.bounding_box()
    assert corner["y"] + corner["height"] == pytest.approx(photo["y"] + photo["height"], abs=1)
    moves = [
        lambda: explorer.locator(".widget-button").nth(13).click(),
        lambda: explorer.locator(".noUi-handle").last.press("ArrowRight"),
    ]
    for move in moves:
        before = picture.get_attribute("src")
        move()
        expect(picture).not_to_have_attribute("src", before)

    last = picture.get_attribute("src")
    command(page, "docmanager:save")
    page.evaluate(f"() => {CONTEXT}.shutdown()")
    page.reload()
    wait_for(page, LESSON)
    expect(picture).to_have_attribute("src", last)
    expect(explorer.get_by_text("Error displaying widget")).to_have_css("font-size", "0px")

    command(page, "docmanager:open", path="notebooks/12_whole_morph.ipynb")
    page.get_by_role("link", name="every place where we had to choose").click()
    expect(page.locator(".jp-MarkdownViewer h1")).to_contain_text("Where we depart")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.links, self.loaded, self.ids = [], [], set()
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self.ids.add(given.get("id"))
        if address := given.get("href") or given.get("src"):
            (self.links if tag == "a" else self.loaded).append(urlsplit(address))


def test_the_site_needs_neither_a_kernel_nor_the_network(page, tmp_path):
    subprocess.run([sys.executable, "-m", "tools.site", tmp_path], cwd=ROOT, check=True)
    pages = {path: Page(path) for path in tmp_path.rglob("*.html") if "_static" not in path.parts}
    for path, found in pages.items():
        assert not any(address.netloc for address in found.loaded), path
        for address in (a for a in found.links + found.loaded if not a.scheme):
            target = (path.parent / unquote(address.path)).resolve() if address.path else path
            assert target.exists(), (path, address)
            assert not address.fragment or address.fragment in pages[target].ids, (path, address)

    page.goto((tmp_path / "notebooks" / "03_warping.html").as_uri())
    expect(page.locator("mjx-container").first).to_be_visible()
    picture = page.locator(".flip-book img").first
    before = picture.get_attribute("src")
    page.locator(".flip-book input").first.press("ArrowRight")
    expect(picture).not_to_have_attribute("src", before)
    page.wait_for_function("document.querySelector('.flip-book img').naturalWidth > 0")

    page.get_by_role("link", name="1. A tour").first.click()
    page.locator("video").first.scroll_into_view_if_needed()
    page.wait_for_function("document.querySelector('video').currentTime > 0")
    page.goto((tmp_path / "search.html").as_uri() + "?q=Parzen")
    expect(page.locator("#search-results").get_by_text("2. Mutual information")).to_be_visible()
