"""The standing as one table of methods by kinds of task."""

from collections.abc import Mapping

from dre_bench.bench.reports.entries import Block, Entry, ReportTable, entries, seconds_text
from dre_bench.bench.standing.standing import ALL, Comparison
from dre_bench.bench.standing.view import View, estimate, failures

GROUPS = {False: "Single methods", True: "Composite methods"}


def score_table(view: View) -> ReportTable:
    """Build the standing's table. With a rival it shows the gain's interval and not the score's, to fit a page."""
    standing, kinds = view.standing, view.standing.contest.kinds
    pairs = standing.against(view.rival) if view.rival else {}
    groups = {sort: [x for x in view.ranked if standing.rows[x].listing.composite == sort] for sort in GROUPS}
    best = {x: max((standing.score(name, x) for name in groups[False]), default=2) for x in (ALL, *range(len(kinds)))}
    rows = []
    for sort, names in groups.items():
        rows += [entries(GROUPS[sort])] * bool(names and groups[True])
        rows += [_row(view, name, {} if sort else best, pairs.get(name)) for name in names]
    header = entries("method", "score", *kinds.values(), *(["gain", "W/T/L"] if pairs else ["seconds", "blow-ups"]))
    notes = [
        *view.method_notes(blow_ups=not pairs),
        f"Kinds: {', '.join(kinds)}. Bold: the best single method.",
        "Composite methods combine others." * bool(groups[True]),
        "Brackets count trials." * any(row[0].remark for row in rows),
        _pairing_note(view.names.get(view.rival, view.rival)) if view.rival else "Seconds: a fit's mean time.",
        *view.warnings(),
        view.stamp,
    ]
    return ReportTable(view.title, " ".join(filter(None, notes)), [Block("", header, rows)], headline=True)


def _row(view: View, name: str, best: Mapping[int, float], pair: Comparison | None) -> list[Entry]:
    standing, row = view.standing, view.standing.rows[name]

    def score(scope: int, after: str) -> Entry:
        text = f"{standing.score(name, scope):z.2f}"
        return Entry(text + after, bold=scope in best and text == f"{best[scope]:z.2f}")

    interval = " " + estimate(standing.intervals[name][ALL]).partition(" ")[2]
    cells = [
        Entry(view.called(name), remark=failures(row), is_own=row.is_own),
        score(ALL, "" if pair else interval),
        *(score(scope, "°" * standing.is_designed(name, scope)) for scope in range(len(standing.contest.kinds))),
    ]
    if pair is None:
        return [*cells, *entries(seconds_text(standing.seconds(name)), standing.blow_ups(name))]
    if name == view.rival:
        return [*cells, *entries("", "")]
    return [*cells, *entries(estimate(pair.gains[ALL], "+"), "/".join(map(str, pair.record())))]


def _pairing_note(rival: str) -> str:
    return (
        f"Gain: the score less that of {rival}, with a paired interval. W/T/L: tasks won, tied and lost against it, "
        "by uncorrected t-tests at 5%."
    )
