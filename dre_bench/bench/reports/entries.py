"""A table in no particular format, and how a number or a score is written in one."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dre_bench.bench.harness.description import Run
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
    mantissa, power = f"{value:.{digits - 1}e}".split("e")
    exponent = int(power)
    if -3 <= exponent < digits:
        return f"{value:.{digits - 1 - exponent}f}"
    return f"{mantissa}e{exponent}"


def seconds_text(seconds: float) -> str:
    """Write a time to two significant digits or a whole number, never with an exponent."""
    if np.isnan(seconds):
        return "n/a"
    if seconds < 0.001:
        return "<0.001"
    return f"{seconds:.0f}" if seconds >= 9.95 else number(seconds, 2)


def score_entry(run: Run, line: Mapping[Any, Any], *, relative: bool = False, digits: int | None = None) -> Entry:
    """Write one cell of a table, from a line of the summary."""
    text = _score_text(run, line, relative=relative, digits=digits) if line["ok"] else "n/a"
    if line["ok"] and line["beats_constant"] is False:
        text += "†"
    counts: dict[str, int] = {status: line[status] for status in FAILED}
    counts["not run"] = run.trials - line["ok"] - sum(counts.values())
    remarks = [f"{count} {status}" for status, count in counts.items() if count]
    if run.summary == "mean" and line["decided_by_few"]:
        median = line["relative_median"] if relative else line["median"]
        remarks.append(f"median {number(median, digits or 3)}")
    return Entry(text, bold=bool(line["best"]), remark=", ".join(remarks))


def _score_text(run: Run, line: Mapping[Any, Any], *, relative: bool, digits: int | None) -> str:
    written = partial(number, digits=digits or 3)
    if relative:
        is_near_one = digits is None and 0.095 <= abs(line["relative"]) < 100
        return f"{line['relative']:.2f}" if is_near_one else written(line["relative"])
    if run.summary == "median":
        return f"{written(line['median'])} ({written(line['lower_quartile'])}, {written(line['upper_quartile'])})"
    if line["ok"] > 1:
        return f"{written(line['mean'])} ({written(line['sd'])})"
    return written(line["mean"])
