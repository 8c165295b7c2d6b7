"""The standing as one page that opens offline. Every number is written here, and the script only arranges them."""

from importlib.resources import files
from typing import Any

import numpy as np
from matplotlib import rc_context

from dre_bench.bench.harness.labels import spelled
from dre_bench.bench.reports.appendix import citation
from dre_bench.bench.reports.entries import number, seconds_text
from dre_bench.bench.reports.statistics import quiet
from dre_bench.bench.standing.cost_figure import CAPTION, cost_figure
from dre_bench.bench.standing.score_table import GROUPS
from dre_bench.bench.standing.standing import Comparison
from dre_bench.bench.standing.view import View, gain_text, score_text
from dre_bench.common.drawing import render, styled
from dre_bench.common.pages import templates
from dre_bench.protocol import FAILED, Array

_MOST_RIVALS = 60  # the pairs grow with the square of the rows
_CHART_INCHES = {"wide": (7.5, 4.4), "narrow": (3.3, 6.2)}


def standing_page(view: View) -> str:
    standing = view.standing
    names = [name for name in standing.ranked if name in view.shown or name == view.rival]
    rivals = sorted(names, key=lambda name: (name != view.rival, not view.row(name).is_own))[:_MOST_RIVALS]
    pairs = {rival: standing.against(rival, names) for rival in rivals}
    data = {
        "scopes": [*standing.kinds, "all"],
        "groups": list(GROUPS.values()),
        "rows": [_row(view, name) for name in names],
        "rival": view.called(view.rival) if view.rival else "",
        "pairs": [[view.called(x), [_pair(view, pairs[x][name]) for name in names]] for x in names if x in pairs],
    }
    tasks = [
        {"label": task.label, "kind": task.kind, "about": task.about, "error": standing.run.error_of(task)}
        | {"spelled": spelled(task), "papers": list(map(citation, task.cites))}
        | {"constant": number(constant.mean()), "truth": number(truth.mean())}
        for task, constant, truth in zip(standing.tasks, standing.floor.values, standing.truth.values, strict=True)
    ]
    charts = {
        f"{width}-{scope}": _chart(view, scope, inches)
        for width, inches in _CHART_INCHES.items()
        for scope in range(len(standing.scopes))
    }
    script = files(__package__).joinpath("page.js").read_text("utf-8")
    page = templates.get_template("bench/standing/page.html.jinja")
    return page.render(view=view, data=data, tasks=tasks, charts=charts, caption=CAPTION, script=script).lstrip()


def _cell(value: float, text: object = None) -> dict[str, Any]:
    """Pair a text with the number that it is sorted by."""
    order = None if np.isnan(value) else round(float(np.clip(value, -1e300, 1e300)), 6)
    return {"value": order, "text": str(value if text is None else text)}


def _estimate(figures: Array, sign: str = "") -> dict[str, Any]:
    return _cell(figures[0], (gain_text if sign else score_text)(list(figures))) | {"bar": figures.round(3).tolist()}


def _row(view: View, name: str) -> dict[str, Any]:
    standing, row = view.standing, view.standing.outcomes[name]
    failed = np.isin(row.statuses, FAILED).sum(1)
    scopes = [
        {
            "rank": _cell(standing.rank(name, scope)),
            "score": _estimate(standing.intervals[name][scope]),
            "brief": _cell(x := standing.score(name, scope), f"{x:z.2f}" + "°" * standing.is_designed(name, scope)),
            "designed": standing.is_designed(name, scope),
            "seconds": _cell(x := standing.seconds(name, scope), seconds_text(x)),
            "failed": _cell(failed[tasks].sum()),
            "blowUps": _cell(standing.blow_ups(name, scope)),
        }
        for scope, tasks in enumerate(standing.scopes)
    ]
    with quiet():
        facts = standing.scores[name].tasks.clip(-1, 1), row.values, np.nanmean(row.seconds, 1), failed
        tasks = [
            {
                "score": _cell(score, f"{score:z.2f}"),
                "error": _cell(x := np.nanmean(errors), f"{number(x)} ({number(np.nanstd(errors, ddof=1), 2)})"),
                "seconds": _cell(seconds, seconds_text(seconds)),
                "failed": _cell(count),
            }
            for score, errors, seconds, count in zip(*facts, strict=True)
        ]
    group = int(standing.is_composite(name))
    return {"name": view.called(name), "isOwn": view.row(name).is_own, "group": group, "scopes": scopes, "tasks": tasks}


def _pair(view: View, pair: Comparison) -> dict[str, Any]:
    records = [pair.record(tasks) for tasks in view.standing.scopes]
    return {
        "gains": [_estimate(gain, "+") for gain in pair.gains],
        "records": [_cell(wins - losses, f"{wins}/{ties}/{losses}") for wins, ties, losses in records],
        "verdicts": pair.verdicts.astype(int).tolist(),
    }


def _chart(view: View, scope: int, inches: tuple[float, float]) -> str:
    """Return SVG whose names are text, which matplotlib escapes."""
    with styled(), rc_context({"svg.fonttype": "none"}):
        svg = render(cost_figure(view, scope, inches), "svg").decode()
    return svg[svg.index("<svg") :]
