"""Whether rows' times can be compared, which depends on the machines that measured them."""

from collections import defaultdict
from collections.abc import Iterable

from dre_bench.bench.results.results import Results
from dre_bench.bench.results.row_trials import RowTrials
from dre_bench.bench.results.sources import REPORTED, SHIPPED
from dre_bench.protocol import FLOOR, TRUTH

_COMPUTED = "computed"
_WHOSE = {_COMPUTED: "your own", SHIPPED: "shipped with dre_bench", REPORTED: "reported in exported files"}
_ADVICE = "One method can take several times as long on one machine as on another, so trust only large gaps."


def machines_note(results: Results, labels: Iterable[str]) -> str:
    """Say that these rows' times are from different machines, or return nothing if they are not known to be."""
    machines: dict[str, set[str]] = defaultdict(set)
    for label in labels:
        for origin, names in _machines_of(results.found[label]).items():
            machines[origin] |= names
    origins = [words for origin, words in _WHOSE.items() if origin in machines]
    if len(origins) > 1:
        parts = [f"some are {words}" for words in origins]
        return f"The times are from different machines: {', '.join(parts[:-1])}, and {parts[-1]}. {_ADVICE}"
    if any(len(names) > 1 for names in machines.values()):
        return f"The times are all {origins[0]}, but from different machines. {_ADVICE}"
    return ""


def _machines_of(found: RowTrials) -> dict[str, set[str]]:
    """Return the machines that timed a row, by origin. Each exported file counts as a machine of its own."""
    machines: dict[str, set[str]] = defaultdict(set)
    if found.row.method in (FLOOR, TRUTH) and not found.row.is_plug_in:  # they fit nothing, on any machine
        return machines
    files = {str(source.path) for source in found.sources if source.kind == "export"}
    trials = [trial for on_task in found.trials for trial in on_task if trial]
    for trial in trials:
        if trial.fit.seconds is None:
            continue
        if trial.fit.device == REPORTED:
            machines[REPORTED] |= files
            continue
        origin = SHIPPED if trial.fit.device == SHIPPED else _COMPUTED
        machines[origin].update(facts["processor"] for facts in trial.provenance if facts.get("processor"))
    return machines
