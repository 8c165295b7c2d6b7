"""Giving every row a name of its own.

A method's name goes to the user's newest code. A namesake is marked as built-in, as earlier, or by where it is from.
A method's rows with other tuning budgets say so, as in ``my_loss:tune=8``.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count

from dre_bench.bench.harness.description import Row
from dre_bench.bench.results.joining import Version, agree
from dre_bench.plugins.parameters import with_settings
from dre_bench.protocol import FLOOR, TRUTH

Lineage = list[Version]  # one method's rows, untuned and tuned


def lineages_of(rows: Mapping[Version, Row]) -> list[Lineage]:
    """Group the versions of each method. Those with the best claim to a name come first."""
    alike: dict[tuple[str, str | None], list[Lineage]] = {}
    lineages: list[Lineage] = []
    for version, row in rows.items():
        candidates = alike.setdefault((row.plain_title, row.untuned_key), [])
        lineage = next((known for known in candidates if _belongs(version, known, rows)), None)
        if lineage is None:
            lineage = []
            candidates.append(lineage)
            lineages.append(lineage)
        lineage.append(version)
    return sorted(lineages, key=lambda lineage: _claim(lineage, rows[lineage[0]]))


def _belongs(version: Version, lineage: Lineage, rows: Mapping[Version, Row]) -> bool:
    return all(rows[other].budget != rows[version].budget and agree(other.inputs, version.inputs) for other in lineage)


def _claim(lineage: Lineage, row: Row) -> int:
    """Return how strong a lineage's claim to its name is, where 0 is the strongest."""
    is_shipped = any(version.is_shipped for version in lineage)
    is_own_name = row.plain_title.partition(":")[0] == row.method
    is_built_in = is_own_name and not row.is_plug_in
    is_strangers = all(source.kind == "export" for version in lineage for source in version.sources)
    claims = [
        is_built_in and row.plain_title in (FLOOR, TRUTH) and not is_strangers,  # always the built-ins' names
        not (is_built_in or is_shipped or is_strangers),
        any(version.in_frame for version in lineage),
        is_strangers and row.is_plug_in and is_own_name,
        is_shipped,
        not is_strangers,
        True,
    ]
    return claims.index(True)


def named(
    lineages: Sequence[Lineage], rows: Mapping[Version, Row], representatives: set[Version]
) -> dict[Version, Row]:
    """Name each row. A lineage's representative has no budget in its name, and a run's own rows keep their names."""
    holders: dict[str, Lineage] = {}
    for lineage in lineages:
        holders.setdefault(rows[lineage[0]].plain_title, lineage)
    names = {version: rows[version] for lineage in lineages for version in _keepers(lineage, holders, rows)}
    taken = {name for row in names.values() for name in (row.label, row.title)}
    for lineage in lineages:
        title = rows[lineage[0]].plain_title
        is_holder = holders[title] is lineage
        waiting = [version for version in lineage if version not in names]
        tunings = [{} if version in representatives else {"tune": rows[version].budget} for version in waiting]
        for base in _names_for(title, _mark(lineage, holders[title], rows), is_holder=is_holder):
            proposed = [with_settings(base, tuning) for tuning in tunings]
            is_anothers = base != title and (base in holders or (base in taken and len(waiting) == len(lineage)))
            if taken.isdisjoint(proposed) and not is_anothers:
                break
        taken.update([base, *proposed])
        for version, name in zip(waiting, proposed, strict=True):
            names[version] = rows[version].but(label=name, title=name)
    return names


def _keepers(lineage: Lineage, holders: Mapping[str, Lineage], rows: Mapping[Version, Row]) -> list[Version]:
    """Return the rows that keep the names that their run gave them: all, unless another run's plug-in has the name."""
    holder = holders[rows[lineage[0]].plain_title]
    if holder is lineage or any(version.in_frame for version in holder):
        return [version for version in lineage if version.in_frame]
    return []


def _names_for(title: str, mark: str, *, is_holder: bool) -> Iterator[str]:
    if is_holder:
        yield title
    yield f"{title} ({mark})"
    for number in count(2):
        yield f"{title} ({mark} {number})"


def _mark(lineage: Lineage, holder: Lineage, rows: Mapping[Version, Row]) -> str:
    """Return the word that sets a lineage apart from the one that has its name."""
    is_shadowed = rows[holder[0]].is_plug_in and not rows[lineage[0]].is_plug_in
    if is_shadowed or any(version.is_shipped for version in lineage):
        return "built-in"
    source = lineage[0].sources[0]
    return "earlier" if any(source in version.sources for version in holder) else source.name
