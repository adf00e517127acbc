import re
import shlex
from pathlib import Path

import pytest

import stylelab
from stylelab.cli import main
from stylelab.media.clips import open_clip
from stylelab.media.encode import save_video

ROOT = Path(__file__).parents[1]
PAGES = [
    *sorted(ROOT.glob("*.md")),
    *sorted(ROOT.glob("docs/*.md")),
    *sorted(ROOT.glob("data/*/*.md")),
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere_and_examples_run(page, picture, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    for link in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / link).exists(), link
    monkeypatch.chdir(tmp_path)
    files = {"photo.jpg": "cat", "painting.jpg": "mosaic", "second.jpg": "woodcut", "sky.png": "t1"}
    for file, name in files.items():
        stylelab.save_image(picture(name, 40), file)
    stylelab.save_image(picture("coffee", 40), "holiday/coffee.jpg")
    clip = open_clip(stylelab.sample("bunny"), size=36, frames=4)
    save_video(clip.frames(), clip, "clip.mp4")
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, {})
        for line in re.findall(r"^stylelab (.*)", code, re.MULTILINE):
            assert main(shlex.split(line, comments=True)) == 0, line
