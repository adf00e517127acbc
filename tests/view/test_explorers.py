import base64
import io
import re

import av
import ipywidgets
import pytest
import torch
from PIL import Image

from stylelab import view
from stylelab.view import exercises, plots, widgets
from tools import explorers


@pytest.fixture
def shown(monkeypatch):
    """All that is displayed, with each later update after it."""
    things = []

    class Handle:
        def update(self, bundle, raw):
            things.append(bundle)

    def display(*given, metadata=None, **_):
        things.extend([*given, metadata] if metadata else given)
        return Handle()

    monkeypatch.setenv("STYLELAB_QUICK", "0")
    monkeypatch.setattr(widgets, "display", display)
    monkeypatch.setattr(exercises, "display", display)
    monkeypatch.setattr(plots, "display", display)
    return things


def test_each_kind_of_control_redraws_a_picture_that_is_no_widget(shown):
    calls = []

    def draw(place, name, amount=3):
        calls.append((place, name, amount))
        return view.show({str(calls[-1]): torch.zeros(3, 4, 4)})

    view.explore(draw, place=torch.rand(3, 8, 8), name=["a", "b", "c"], amount=range(4))
    _, box, first = shown
    pointer, names, slider, _ = box.children
    assert isinstance(names, ipywidgets.Dropdown) and slider.continuous_update
    pointer.children[1].children[11].click()  # The top right corner.
    names.value = "c"
    slider.index = 0
    corner = (0.96, 0.04)
    assert calls == [((0.54, 0.54), "b", 3), (corner, "b", 3), (corner, "c", 3), (corner, "c", 0)]
    assert len({bundle["image/jpeg"] for bundle in [first, *shown[3:]]}) == 4


def test_a_flip_book_holds_the_starting_page_of_each_control(shown, monkeypatch):
    monkeypatch.setattr(widgets, "annotate", explorers.flip_book)
    monkeypatch.setattr(explorers, "MOST_PAGES", 2)
    view.explore(lambda x=1: view.show({str(x): torch.zeros(3, 4, 4)}), x=range(20))
    *_, first, notes = shown
    chapter = notes["flip_book"]["x"]
    assert [label for label, _ in chapter["pages"]] == ["0", "1", "19"]
    assert chapter["pages"][chapter["start"]][1] == first["image/jpeg"]


def test_an_error_in_a_sliders_callback_is_raised(shown, monkeypatch):
    monkeypatch.setenv("STYLELAB_QUICK", "1")
    with pytest.raises(ZeroDivisionError):
        view.explore(lambda x: view.show({str(1 / x): torch.rand(3, 4, 4)}), x=[0, 1, 2])


def test_videos_play_side_by_side_until_the_shortest_ends_and_come_with_a_picture(shown):
    view.play({"long": torch.rand(6, 3, 8, 8), "short": torch.rand(4, 3, 8, 8)}, fps=8)
    [bundle] = shown
    video = base64.b64decode(re.search(r'base64,(.*?)"', bundle["text/html"])[1])
    with av.open(io.BytesIO(video)) as container:
        frames = list(container.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx([0, 1 / 8, 2 / 8, 3 / 8], abs=1e-3)
    assert frames[0].width >= 2 * plots.SHOWN_SIDE
    assert Image.open(io.BytesIO(base64.b64decode(bundle["image/jpeg"]))).format == "JPEG"


def test_a_name_in_a_title_stays_text():
    figure = view.show({r"$\nonsense$.png": torch.rand(3, 4, 4)}, title=r"$\nonsense$")
    figure.savefig(io.BytesIO())
    assert figure.axes[0].get_title() == r"$\nonsense$.png"


def test_any_size_becomes_whole_tokens_or_is_refused():
    assert [view.side(size, 192) for size in (150, 64, 1024)] == [144, 64, 1024]
    for size in (10, 5000, "150", 150.5):
        with pytest.raises(ValueError, match="from 64 to 1024"):
            view.side(size, 192)


def unwritten(x):
    raise NotImplementedError


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (unwritten, "Not written yet"),
        (lambda x: None, "`return` missing"),
        (lambda x: "six", "returned a str"),
        (lambda x: x.sum(), "the shape (), where (2,) is needed"),
        (lambda x: x.add_(2), "returned [3, 5], where [2, 6] is right.\nMultiply."),
        (lambda x: x * torch.nan, "returned [nan, nan]"),
        (lambda x: x[7], "raised IndexError"),
    ],
)
def test_a_check_says_what_is_wrong_and_rewards_only_what_is_right(answer, said, shown, capsys):
    exercise = view.Exercise(reward=lambda double: double(21))
    exercise.expect(torch.tensor([1.0, 3]), to_give=[2, 6], hint="Multiply.")
    exercise.check(answer)
    assert said in capsys.readouterr().out and not shown
    exercise.check(lambda x: 2 * x)
    assert shown == [42]
