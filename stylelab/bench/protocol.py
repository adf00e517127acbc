"""What the papers report, and where a run or one of its rows departs from what they did."""

from collections.abc import Sequence

import pandas as pd

from stylelab.bench.datasets import PROTOCOLS
from stylelab.bench.results import Results, artfid
from stylelab.bench.rows import DEFORMING
from stylelab.media.samples import DATA

WHOLE = {"shuffle": 800, "morph": 500}  # Cases in each paper's protocol.
IN_LATENTS = "matches statistics in the backbone's latents, and has no network of its own"
CUT_SHORT = "stops on convergence, which can come before its second term has its full weight"
ICC = "These rows applied ICC profiles, which StyleID ignores; that moves five of its 60 images."


def published(table: str) -> pd.DataFrame:
    """A paper's own rows, under a report's headings."""
    rows = pd.read_csv(DATA / "published" / f"{table}.csv")
    if table == "shuffle":
        rows["ArtFID ↓"] = artfid(rows["FID ↓"], rows["LPIPS ↓"])
    return rows


def is_early(results: Results, method: str) -> bool:
    """Whether the row is one of the first versions', which stored no `code`."""
    return "code" not in results.of(method).iloc[0].dropna()


def note_on(results: Results, method: str) -> str:
    """How a row differs from the published method that it stands for, if it does."""
    settings, early = results.settings, is_early(results, method)
    notes = []
    match method:
        case "deform+lpips" if early or settings["lpips"] != "alex":
            notes.append("minimises LPIPS-VGG, and the authors LPIPS-AlexNet")
        case "deform+style" if early:
            notes.append("was made with about 12 times the authors' style weight")
        case "deform+style":
            notes.append("takes its style loss from VGG16, and the authors from VGG19")
        case "styleid" if settings["model"] == "pocket":
            notes.append("runs on the pocket backbone, and StyleID on Stable Diffusion")
        case "latent-adain" | "latent-efdm":
            notes.append(IN_LATENTS)
    if method.startswith("deform+") and settings.get("converge"):
        notes.append(CUT_SHORT)
    return "; it ".join(notes) if results.is_built_in(method) else ""


def departures(results: Results, methods: Sequence[str], metric: str) -> list[str]:
    """How these rows, as measured by `metric` (lpips or fid), differ from the paper's protocol."""
    table = results.settings["table"]
    paper = PROTOCOLS[table]["profiles"]["paper"] | PROTOCOLS["networks"]["paper"]
    settings = paper | results.settings  # A run has only those of its own table and version.
    keys = {metric, "size", "frames"} if table == "morph" else {metric, "size"}
    for method in filter(results.is_built_in, methods):  # A user's method has its own settings.
        if method in DEFORMING:
            keys |= {"steps", "converge"}
        elif table == "morph" or method == "styleid":
            keys |= {"steps", "model"}
    found = [f"{key} is {settings[key]}" for key in sorted(keys) if settings[key] != paper[key]]
    if not settings["papers_data"]:
        found.append("the data is not the paper's")
    elif min(len(results.of(method)) for method in methods) != WHOLE[table]:
        found.append("only a subset was run")
    return found


def fullest(results: Results) -> list[str]:
    """The methods with the most cases. A mean over fewer cannot be ranked with theirs."""
    return results.rows["method"].mode().tolist()


def comparability(results: Results) -> str:
    """Say which columns can be compared with the published ones."""
    if results.settings["table"] == "morph":
        return (
            "No column can be compared in value: SOYO's clips, styles, frame count and scales "
            "are unpublished. Compare the order of rows."
        )
    lines = []
    for metric in ("lpips", "fid"):
        why = "; ".join(departures(results, fullest(results), metric))
        where = f"in the rows with all {WHOLE['shuffle']} cases"
        answer = f"cannot be compared ({why})" if why else f"can be compared, {where}"
        lines.append(f"{metric.upper()} {answer}.")
    if results.settings["papers_data"] and any(is_early(results, m) for m in results.methods):
        lines.append(ICC)
    return " ".join([*lines, "The paper has no Gram distance, mark distance or time."])
