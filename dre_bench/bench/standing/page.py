"""The standing as one page that opens offline."""

from importlib.resources import files
from typing import Any

from jinja2.utils import htmlsafe_json_dumps
from matplotlib import rc_context

from dre_bench.bench.harness.labels import spelled
from dre_bench.bench.reports.appendix import citation
from dre_bench.bench.reports.captions import REPORTED_MARK, REPORTED_NOTE, UNTUNED_MARK
from dre_bench.bench.reports.entries import number
from dre_bench.bench.reports.machines import machines_note
from dre_bench.bench.reports.statistics import LEAST_TRIALS
from dre_bench.bench.standing.cost_figure import CAPTION, cost_chart
from dre_bench.bench.standing.page_data import DESIGNED_MARK, PageData
from dre_bench.bench.standing.view import View
from dre_bench.common.drawing import render, styled
from dre_bench.common.pages import templates

_CHART_INCHES = {"wide": (7.5, 4.4), "narrow": (3.3, 6.2)}
_FEW_ROWS = 10  # which need no tall chart
_SHORT_CHART_INCHES = 3.0


def standing_page(view: View) -> str:
    """Return the page's HTML."""
    data = PageData(view)
    notes = [note for note in view.method_notes() if not note.startswith((DESIGNED_MARK, REPORTED_MARK))]
    template = templates.get_template("bench/standing/page.html.jinja")
    page = template.render(
        view=view,
        rivals=[view.called(label) for label in data.rivals],
        families=sorted(set(map(view.standing.family, data.labels))),
        ranked_count=len(data.ranked),
        legend=_legend(view, data.labels),
        caption=CAPTION,
        machines_note=machines_note(view.standing.results, data.ranked),
        charts=_charts(view, data.scopes),
        tasks=_tasks(view),
        notes=[*notes, *view.aspect_notes()],
        has_composites=any(map(view.standing.is_composite, data.labels)),
        least_trials=LEAST_TRIALS,
        data=htmlsafe_json_dumps(data.for_script(), separators=(",", ":")),
        script=files(__package__).joinpath("page.js").read_text("utf-8"),
    )
    return page.lstrip()


def _legend(view: View, labels: list[str]) -> list[str]:
    """Explain each mark that these rows have."""
    standing = view.standing
    rows = [view.row(label) for label in labels]
    has_reported = any(map(view.is_reported, labels))
    legend = []
    if any(row.is_own for row in rows):
        legend.append("Orange: your own, or from an exported file." if has_reported else "Orange: your own.")
    if any(map(standing.is_designed, labels)):
        legend.append(f"{DESIGNED_MARK}: designed on such tasks.")
    if standing.tuned and any(row.budget == 1 for row in rows):
        legend.append(f"{UNTUNED_MARK}: not tuned.")
    if has_reported:
        legend.append(REPORTED_NOTE)
    return legend


def _tasks(view: View) -> list[dict[str, Any]]:
    """Describe each task, with the errors of the scale's two ends."""
    standing = view.standing
    return [
        {
            "label": task.label,
            "kind": task.kind,
            "about": task.about,
            "error": standing.run.error_of(task),
            "dataset": spelled(task),
            "papers": [citation(cited) for cited in task.cites],
            "constant": number(standing.floor.values[column].mean()),
            "truth": number(standing.truth.values[column].mean()),
        }
        for column, task in enumerate(standing.tasks)
    ]


def _charts(view: View, scopes: list[int]) -> dict[str, str]:
    """Draw each scope's chart for a wide and a narrow screen, by the id that the script looks for."""
    charts = {}
    for screen, (width, height) in _CHART_INCHES.items():
        if len(view.ranked) <= _FEW_ROWS:
            height = _SHORT_CHART_INCHES
        for place, scope in enumerate(scopes):
            charts[f"{screen}-{place}"] = _svg(view, scope, (width, height))
    return charts


def _svg(view: View, scope: int, inches: tuple[float, float]) -> str:
    """Return a chart whose names are text, which Matplotlib escapes."""
    with styled(), rc_context({"svg.fonttype": "none"}):
        document = render(cost_chart(view, scope, inches), "svg").decode()
    return document[document.index("<svg") :]
