"""Where a run, or one of its rows, departs from what the paper did."""

from collections.abc import Sequence

from stylelab.bench.results import Results
from stylelab.bench.rows import DEFORMING
from stylelab.options import NETWORKS, PROFILES

WHOLE = {"shuffle": 800, "morph": 500}  # Cases in each paper's protocol.
MARK = "†"  # After the name of a row that has a note.
IN_LATENTS = "matches statistics in the backbone's latents, and has no network of its own"
NOTES = {
    "deform+style": "takes its style loss from VGG16, and the authors from VGG19",
    "latent-adain": IN_LATENTS,
    "latent-efdm": IN_LATENTS,
}
VGG_LOSS = "minimises LPIPS-VGG, and the authors LPIPS-AlexNet"
UNSIGNED_NOTES = {  # True of the rows that were stored without a fingerprint.
    "deform+lpips": VGG_LOSS,
    "deform+style": "was made with about 12 times the authors' style weight",
}
RAMPED = ("deform+lpips", "deform+style")  # Their second terms grow until the last possible step.
CUT_SHORT = "stops on convergence, which can come before its second term has its full weight"
THROUGH_PROFILES = (
    "These rows applied ICC profiles, which StyleID ignores; that moves five of its 60 images."
)


def note_on_parts(results: Results, method: str) -> str:
    settings = results.settings
    if method in UNSIGNED_NOTES and results.is_unsigned(method):
        return UNSIGNED_NOTES[method]
    if method == "deform+lpips" and settings["lpips"] != "alex":
        return VGG_LOSS
    if method == "styleid" and settings["model"] == "pocket":
        return "runs on the pocket backbone, and StyleID on Stable Diffusion"
    return NOTES.get(method, "")


def note_on(results: Results, method: str) -> str:
    """How a row differs from the published method that it stands for, if it does."""
    if not results.is_built_in(method):
        return ""
    notes = [note_on_parts(results, method)]
    if method in RAMPED and results.settings.get("converge"):
        notes.append(CUT_SHORT)
    return "; it ".join(filter(None, notes))


def settings_behind(results: Results, method: str) -> list[str]:
    """Those that a paper fixes for this row. Our methods and the user's choose their own."""
    table = results.settings["table"]
    if not results.is_built_in(method):
        return []
    if method in DEFORMING:
        return ["steps", "converge"]
    if table == "morph" or method == "styleid":
        return ["steps", "model"]
    return []


def departures(results: Results, methods: Sequence[str], judge: str) -> list[str]:
    """How these rows, as measured by `judge` (lpips or fid), differ from the paper's protocol."""
    table = results.settings["table"]
    paper = PROFILES[table, "paper"] | NETWORKS["paper"] | {"converge": False}
    settings = paper | results.settings  # A run has only those of its own table and version.
    keys = {judge, "size", *(key for m in methods for key in settings_behind(results, m))}
    if table == "morph":
        keys.add("frames")
    found = [f"{key} is {settings[key]}" for key in sorted(keys) if settings[key] != paper[key]]
    if not settings["papers_data"]:
        found.append("the data is not the paper's")
    elif min(len(results.of(method)) for method in methods) != WHOLE[table]:
        found.append("only a subset was run")
    return found


def fullest(results: Results) -> list[str]:
    """The methods with the most cases. A mean over fewer cannot be ranked with theirs."""
    counts = results.rows["method"].value_counts()
    return [method for method in results.methods if counts[method] == counts.max()]


def comparable_columns(results: Results) -> list[str]:
    """Those in which the fullest rows can stand beside the published ones."""
    if results.settings["table"] == "morph":
        return []
    return [judge for judge in ("lpips", "fid") if not departures(results, fullest(results), judge)]


def comparability(results: Results) -> str:
    if results.settings["table"] == "morph":
        return (
            "No column can be compared in value: SOYO's clips, styles, frame count and scales "
            "are unpublished. Compare the order of rows."
        )
    lines = []
    for judge in ("lpips", "fid"):
        why = "; ".join(departures(results, fullest(results), judge))
        where = f"in the rows with all {WHOLE['shuffle']} cases"
        answer = f"cannot be compared ({why})" if why else f"can be compared, {where}"
        lines.append(f"{judge.upper()} {answer}.")
    if results.settings["papers_data"] and any(map(results.is_unsigned, results.methods)):
        lines.append(THROUGH_PROFILES)
    return " ".join([*lines, "The paper has no Gram distance, mark distance or time."])
