"""A run that takes a folder over from an earlier one: what it tells the user, and what it clears away."""

import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dre_bench.bench.harness.roster import enrol
from dre_bench.bench.harness.store import read_description, write_description
from dre_bench.common.files import remove_figure
from dre_bench.protocol import InputError

_log = logging.getLogger(__name__)


def take_over(folder: Path, run: Mapping[str, Any], *, from_other_suites: bool) -> None:
    """Make ``run`` the folder's latest, remove the figures that it has no use for, and say which rows have changed."""
    if run["edition"]:
        enrol(folder, run)
    try:
        earlier = read_description(folder)
    except InputError:  # there is none, or it is damaged
        write_description(folder, run)
        return
    if earlier["suite"] != run["suite"] and not from_other_suites:
        return
    write_description(folder, run)
    if not from_other_suites:  # `compare` draws no figures, and is usually given new data
        return
    for name in {view["name"] for view in earlier["figures"]} - {view["name"] for view in run["figures"]}:
        remove_figure(folder, name)
    before, after = _keys(earlier), _keys(run)
    changed = sorted({label for (label, cell), key in after.items() if before.get((label, cell), key) != key})
    if changed and earlier.get("version") != run.get("version"):
        _log.warning("Another release computed %s otherwise, so those stored fits are not reused.", ", ".join(changed))
    elif changed:
        _log.warning(
            "The code or data behind %s has changed, so stored fits are not reused. A class of yours counts by all the "
            "code in its file and in the modules of yours that it imports: keep it out of a file that you often edit.",
            ", ".join(changed),
        )


def _keys(run: Mapping[str, Any]) -> dict[tuple[str, str], str]:
    """Return each cell's key, by its label and by all else that the user set."""
    datasets = [[dataset["name"], dataset["params"]] for dataset in run["datasets"]]
    keys = {}
    for cell in run["cells"]:
        settings = [run["seed"], datasets[cell["column"]], cell["params"], cell["budget"]]
        keys[cell["label"], json.dumps(settings)] = cell["key"]
    return keys
