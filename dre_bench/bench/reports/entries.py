"""A table in no particular format, and how a score, a row and their notes are written in one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dre_bench import __version__
from dre_bench.bench.harness.results import Results
from dre_bench.bench.reports.statistics import LEAST_TRIALS
from dre_bench.protocol import FAILED


class Entry(NamedTuple):
    text: str
    bold: bool = False
    remark: str = ""  # in brackets beside the text, or under it
    raw: str = ""  # LaTeX that the user gave as such, which comes before the text
    is_own: bool = False  # it names a row that the user added


class Block(NamedTuple):
    heading: str
    header: list[Entry]
    rows: list[list[Entry]]  # a row of one entry is a subheading


@dataclass(frozen=True)
class ReportTable:
    title: str
    note: str
    blocks: list[Block]
    headline: bool = False  # shown in the terminal too


def entries(*texts: object) -> list[Entry]:
    return [Entry(str(text)) for text in texts]


def number(value: float, digits: int = 3) -> str:
    """Write a number to that many significant digits."""
    if np.isnan(value):
        return "n/a"
    if value == 0 or np.isinf(value):
        return f"{value:zg}"
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    return f"{value:.{digits - 1 - int(exponent)}f}" if -3 <= int(exponent) < digits else f"{mantissa}e{int(exponent)}"


def seconds_text(seconds: float) -> str:
    """Write a time to two significant digits or a whole number, never with an exponent."""
    if np.isnan(seconds):
        return "n/a"
    return "<0.001" if seconds < 0.001 else f"{seconds:.0f}" if seconds >= 9.95 else number(seconds, 2)


def stamp(suite: str, edition: int | None, seed: int, version: str = __version__) -> str:
    """Return the sentence that says what produced an output."""
    return f"dre_bench {version}, {suite}{f' edition {edition}' * bool(edition)}, seed {seed}."


def run_stamp(run: Mapping[str, Any]) -> str:
    """Return a run's stamp, or nothing if its release did not record its version."""
    return stamp(run["suite"], run["edition"], run["seed"], run["version"]) if "version" in run else ""


def row_marks(results: Results, label: str) -> str:
    row = results.rows[label]
    anything_tuned = any(other["budget"] > 1 or (other["offered"] or 1) > 1 for other in results.rows.values())
    return "§" * (anything_tuned and row["budget"] == 1) + "‡" * (label in results.shipped)


def row_title(results: Results, label: str) -> Entry:
    row = results.rows[label]
    return Entry(row["title"] + row_marks(results, label), is_own=row.get("added", False))


def score_entry(
    run: Mapping[str, Any], row: Mapping[Any, Any], *, relative: bool = False, digits: int | None = None
) -> Entry:
    """Write one cell of a table, from a row of the summary."""
    center, written = run["summary"], partial(number, digits=digits or 3)
    if not row["ok"]:
        text = "n/a"
    elif relative:
        is_near_one = digits is None and 0.095 <= abs(row["relative"]) < 100
        text = f"{row['relative']:.2f}" if is_near_one else written(row["relative"])
    elif center == "median":
        text = f"{written(row['median'])} ({written(row['lower_quartile'])}, {written(row['upper_quartile'])})"
    else:
        text = f"{written(row['mean'])} ({written(row['sd'])})" if row["ok"] > 1 else written(row["mean"])
    if row["ok"] and row["beats_constant"] is False:
        text += "†"
    counts: dict[str, int] = {status: row[status] for status in FAILED}
    counts["not run"] = run["trials"] - row["ok"] - sum(counts.values())
    remarks = [f"{count} {status}" for status, count in counts.items() if count]
    if center == "mean" and row["decided_by_few"]:
        median = row["relative_median"] if relative else row["median"]
        remarks.append(f"median {written(median)}")
    return Entry(text, bool(row["best"]), ", ".join(remarks))


def score_note(
    results: Results,
    metric: Mapping[str, Any],
    labels: Sequence[str],
    cells: Sequence[Entry],
    *,
    relative: bool = False,
) -> str:
    """Write a table's caption: the trials, the tuning budget and what the marks mean."""
    trials, center = results.run["trials"], results.run["summary"]
    spread = "" if relative or trials == 1 else " (quartiles)" if center == "median" else " (sd)"
    scale = f", divided by {_divisor(results, metric)}" if relative else ""
    sentences = [f"{center.title()}{spread} of {trials} trial{'s' * (trials > 1)}{scale}."]
    if relative and any(cell.text.startswith("n/a") for cell in cells):
        sentences.append(f"n/a: the method has no score, or constant's {center} is 0, infinite or missing.")
    remarks = " ".join(cell.remark for cell in cells)
    if any(word in remarks for word in (*FAILED, "not run")):
        sentences.append("Trials counted in brackets are left out of it.")
    if "median" in remarks:
        sentences.append("The median is given where a few trials decide the mean.")
    sentences.append(_budget_sentence([results.rows[label] for label in labels]))
    if metric["better"]:
        sentences += [f"{metric['better'].title()} is better.", *_mark_sentences(trials, results.floor is not None)]
    marks = "".join(row_marks(results, label) for label in labels)
    if "§" in marks:
        sentences.append("§: not tuned, for want of a search space or a budget.")
    if "‡" in marks:
        sentences.append("‡: scores shipped with dre_bench.")
    if set(results.truths) & set(labels):
        sentences.append("The true ratio is shown for scale, and competes with no method.")
    sentences += _cautions([results.rows[label] for label in labels])
    return " ".join([*sentences, run_stamp(results.run)]).strip()


def _divisor(results: Results, metric: Mapping[str, Any]) -> str:
    """Name what a table's relative scores are divided by."""
    scores = results.scores
    is_floor = (scores["method"] == results.floor) & (scores["metric"] == metric["name"])
    divisor = f"constant's {results.run['summary']}"
    if (scores.loc[is_floor, "value"] < 0).any():
        return f"the absolute value of {divisor}, so that each score keeps its sign"
    return divisor


def _cautions(rows: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    if designed := [row["title"] for row in rows if row.get("designed_here")]:
        yield f"Designed on tasks of such a kind, so not independent evidence: {', '.join(designed)}."
    departures = {row["family"]: row["departures"] for row in rows if row.get("departures")}
    for title, names in departures.items():
        yield f"{title} has other settings than the suite gives its own rows: {', '.join(names)}."


def _budget_sentence(rows: Sequence[Mapping[str, Any]]) -> str:
    budgets = sorted({row["budget"] for row in rows} - {1})
    if not budgets:
        return "No method is tuned beyond what it does itself."
    count = budgets[0] if len(budgets) == 1 else f"{budgets[0]} to {budgets[-1]}"
    return f"Each tuned method tried {count} settings, chosen among by logistic loss on held-out training rows."


def _mark_sentences(trials: int, has_floor: bool) -> list[str]:
    if trials < LEAST_TRIALS:
        return ["Bold: the best; there are too few trials for a test.", *["†: no better than constant."] * has_floor]
    return [
        "Bold: the best, and those up to the first that is significantly worse than it.",
        *["†: not significantly better than constant."] * has_floor,
        "Each mark is one paired t-test between two rows, at 5%, uncorrected.",
    ]
