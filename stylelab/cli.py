"""The command line: argument parsing only. Flags, defaults and help come from `options`."""

import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import Field, fields
from glob import glob
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

import typer

import stylelab
from stylelab import options

app = typer.Typer(add_completion=False, rich_markup_mode=None, help="Training-free style transfer.")

LISTS = {"--at": r"-?[\d.]+", "--mix": r"-[\d.]+|[^-].*"}  # What an entry of each looks like.
OUTPUT = ("--output", "-o")
Output = Annotated[str, typer.Option(*OUTPUT, help="Where to write. Its ending picks the format.")]
UsageError: Any = typer.BadParameter.__base__  # The typer that Colab has does not export it.


def as_parameter(option: Field) -> Parameter:
    names = OUTPUT if option.name == "output" else ()
    kind, allowed = options.type_of(option), option.metadata["allowed"]
    choices = "|".join(allowed) if allowed and kind is str else None
    flag = typer.Option(option.default, *names, help=option.metadata["help"], metavar=choices)
    return Parameter(option.name, Parameter.KEYWORD_ONLY, default=flag, annotation=kind)


def with_flags(kind: type[options.Options]) -> Callable[[Any], Any]:
    """Turn a command's `**flags` into one flag for each field."""

    def decorate(command: Any) -> Any:
        parameters = list(signature(command).parameters.values())[:-1]
        parameters += [as_parameter(option) for option in fields(kind) if option.metadata]
        command.__signature__ = signature(command).replace(parameters=parameters)
        return command

    return decorate


def expand(names: list[str]) -> Iterator[str]:
    """Expand * and ?, which Windows leaves to the program. Brackets stand for themselves."""
    for name in names:
        matches = sorted(glob(str(Path(name).expanduser()).replace("[", "[[]")))  # noqa: PTH207
        yield from matches if matches and not Path(name).exists() else [name]


@app.command()
def demo(output: Annotated[Path, typer.Option(*OUTPUT)] = Path("outputs")) -> None:
    """Paint some bundled photos and morph a bundled clip. Needs no download."""
    from stylelab.demo import run

    print(*run(output), sep="\n")


@app.command()
@with_flags(options.PaintOptions)
def paint(photo: str, styles: list[str], output: Output, **flags: Any) -> None:
    """Paint PHOTO, or a folder of them, after each of STYLES. For several, -o is a folder,
    unless --mix makes one picture of them."""
    options.PaintOptions(**flags)
    photos = list(expand([photo])) if re.search("[*?]", photo) else photo
    result = stylelab.paint(photos, list(expand(styles)), output, **flags)
    print(output)
    if getattr(result, "skipped", None):
        raise typer.Exit(1)


@app.command()
@with_flags(options.ShuffleOptions)
def shuffle(content: str, style: str, output: Output, **flags: Any) -> None:
    """Rearrange the pixels of the painting STYLE until they show the photo CONTENT."""
    options.ShuffleOptions(**flags)  # Refuse a bad value before waiting for torch to load.
    stylelab.shuffle(content, style, output, **flags)
    print(output)


@app.command()
@with_flags(options.MorphOptions)
def morph(source: str, styles: list[str], output: Output, **flags: Any) -> None:
    """Stylise SOURCE (a video, a folder of frames or a still), passing through STYLES in order.
    The output is a .mp4, a .webm, a .gif or a folder/."""
    options.MorphOptions(**flags)
    stylelab.morph(source, list(expand(styles)), output, **flags)
    print(output)


@app.command()
@with_flags(options.CheckOptions)
def check(**flags: Any) -> None:
    """Prove that this machine and a model compute what they should."""
    from stylelab.check import run

    if not run(options.CheckOptions(**flags)):
        raise typer.Exit(1)


@app.command()
@with_flags(options.BenchOptions)
def bench(table: str, **flags: Any) -> None:
    """Rerun a paper's TABLE: shuffle for PixelShuffler's, or morph for SOYO's."""
    from stylelab.bench import report, runner

    if results := runner.run(table, **flags):
        print(report.write(results).read_text(encoding="utf-8"))


def spread_lists(arguments: list[str]) -> list[str]:
    """`--at 0 2` as `--at 0 --at 2`: the parser has no flags of varying length."""
    spread: list[str] = []
    for argument in arguments:
        if len(spread) > 1 and spread[-2] in LISTS and re.fullmatch(LISTS[spread[-2]], argument):
            spread.append(spread[-2])
        spread.append(argument)
    return spread


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    spelling = options.ON_COMMAND_LINE.set(True)
    try:
        return app(spread_lists(arguments) or ["--help"], "stylelab", standalone_mode=False) or 0
    except options.USER_ERRORS as error:
        message, status = str(error) or "ran out of memory; try a smaller --size", 1
    except UsageError as error:
        message, status = error.format_message(), 2
    finally:
        options.ON_COMMAND_LINE.reset(spelling)
    print("stylelab:", *message.splitlines(), file=sys.stderr)
    return status
