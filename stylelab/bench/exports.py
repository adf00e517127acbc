"""A run's table as CSV and as TeX, and how users' names stay plain text in every output."""

import re

import pandas as pd

from stylelab.bench.protocol import WHOLE, departures, fullest, note_on, published
from stylelab.bench.results import COLUMNS, Results, metrics_in
from stylelab.bench.rows import CONTROLS
from stylelab.runtime import digest

# An underscore inside a word marks nothing up, and a slash only does in an address.
MARKUP = re.compile(r"[\\`*\[\]<>|&$~#@]|(?<![^\W_])_|_(?![^\W_])|(?<=:)/|(?<=www)\.")
TEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # At the start of a row, this and the next would belong to the line break before.
    "*": "{*}",
}
UNFIT_FOR_A_FILE = re.compile(r'[\x00-\x1f/\\:*?"<>|%]|^\.|[. ]$')
LONGEST_NAME = 200  # Bytes. File systems allow 255.
RULES = [{"selector": rule, "props": ":hline;"} for rule in ("toprule", "midrule", "bottomrule")]
DAGGER = r"$^\dagger$"


def one_line(value: object) -> str:
    return " ".join(str(value).split())


def in_markdown(value: object) -> str:
    return MARKUP.sub(r"\\\g<0>", one_line(value))


def as_file_name(name: str) -> str:
    """Escape a name, so that different names stay different and none leads out of its folder."""
    safe = UNFIT_FOR_A_FILE.sub(lambda found: f"%{ord(found[0]):02X}", name)
    encoded = safe.encode(errors="replace")
    if len(encoded) <= LONGEST_NAME:
        return safe
    return encoded[:LONGEST_NAME].decode(errors="ignore") + digest(name)[:8]


def heading(column: str, results: Results, up: str = "↑", down: str = "↓") -> str:
    """A metric's name, and an arrow for the way that is better."""
    title, higher_is_better, _ = COLUMNS[column]
    return f"{title.format(**results.settings)} {up if higher_is_better else down}"


def beside_published(results: Results) -> pd.DataFrame:
    """The measured rows, then the published ones in the columns that can be compared."""
    ours = results.scores().reset_index()
    ours.insert(1, "origin", "measured")
    ours["note"] = [note_on(results, method) for method in ours["method"]]
    unlike = [m for m in ("lpips", "fid") if departures(results, fullest(results), m)]
    if results.settings["table"] == "morph" or unlike == ["lpips", "fid"]:
        return ours
    theirs = published("shuffle").set_axis(["method", "lpips", "fid", "artfid"], axis="columns")
    if unlike:
        theirs = theirs.drop(columns=[*unlike, "artfid"])
    theirs = theirs.assign(origin="published", cases=WHOLE["shuffle"], note="")
    return pd.concat([ours, theirs], ignore_index=True)


def as_csv(results: Results) -> str:
    table = beside_published(results)
    # A spreadsheet would compute a name that begins like a formula.
    table["method"] = table["method"].map(one_line).str.replace(r"^([=+@-])", r"'\1", regex=True)
    return table.to_csv(index=False, lineterminator="\n")


def as_tex(results: Results) -> str:
    """A `tabular` that needs no package, with the best values in bold, and then its notes."""
    table = beside_published(results)
    is_published, noted = table["origin"] == "published", table["note"] != ""
    # A control would win its own column by doing nothing.
    ranked = [m for m in fullest(results) if not (m in CONTROLS and results.is_built_in(m))]
    competing = table.index[table["method"].isin(ranked) | is_published]
    names = table["method"].map(one_line).str.translate(str.maketrans(TEX))
    table["method"] = names.mask(noted, names + DAGGER).mask(is_published, names + " (published)")
    columns = metrics_in(table)
    for column in columns:  # Values that are printed alike are equally the best.
        table[column] = [round(value, COLUMNS[column].decimals) for value in table[column]]
    style = table[["method", "cases", *columns]].style.hide().set_table_styles(RULES)
    for column in columns:
        highlight = style.highlight_max if COLUMNS[column].higher_is_better else style.highlight_min
        highlight((competing, column), props="textbf:--rwrap;")
        style.format(subset=column, precision=COLUMNS[column].decimals, na_rep="--")
    titles = [heading(column, results, r"$\uparrow$", r"$\downarrow$") for column in columns]
    style.relabel_index(["Method", "Cases", *titles], axis="columns")
    notes = r"\par" + DAGGER + names[noted] + " " + table["note"][noted] + ".\n"
    return style.to_latex() + "".join(notes)
