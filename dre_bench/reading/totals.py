"""Set aside the rows that hold totals or means of other rows.

In a table of rows, a row is a total only if its label and its arithmetic clearly agree, and any other row is data.
In a table of counts, one total taken for a cell would spoil every share, so a row in doubt is refused.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd

from dre_bench.protocol import Array, InputError
from dre_bench.reading.kinds import is_named_like_an_id
from dre_bench.reading.sums import Key, chances
from dre_bench.reading.table import Remarks, Table

_WORD = (
    "(sub-? ?|sous-)?(totals?|totale|totaal|totalt|totaux|totales)|sum|summe|somme|suma|summa|soma|somma"
    "|gesamt(summe|ergebnis)?|insgesamt|zwischensumme|zusammen|eindtotaal|razem|ogółem|celkem|yhteensä|i alt"
    "|összesen|toplam|итого|всего|合计|总计|小计|合計|総計|小計|합계"
    "|mean|averages?|avg|mittelwert|durchschnitt|moyenne|promedio|média|gemiddelde?|średnia|среднее|平均"
)
_NAME_WORD = "all(?! other)|overall|alle|tous|todos|tutti|ensemble|ergebnis"
_PLAIN_LABEL = re.compile(rf"\W*(grand |column )?({_WORD})( general| général| geral| generale)?\W*(\(.*\))?")
# These may be names too, as "North Total" and "Total Recall" show.
_PHRASE = re.compile(
    rf"\W*(({_WORD}|{_NAME_WORD})\W*( \S+){{0,3}}|(\S+ ){{1,3}}({_WORD}|ergebnis)\W*|both sexes|media)"
)
_STATISTIC = re.compile(r"(median|count|n|min|max|minimum|maximum|sd|std|st\.? ?dev)\W*")

# Arithmetic is clear if a row of data has less than this chance of agreeing as well.
_CLEAR = 1e-5
_CLEAR_IF_SET_APART = 1e-2  # for a plain label, in a row that looks like no other
_CLEAR_IN_COMPANY = 2e-2  # for each of several subtotals
_MOST_COLUMNS = 12  # of numbers that are checked, which keeps a wide table quick
_MOST_BLANK_KEYS = 100  # rows of a table of counts that are checked

Ordinary = Callable[[str], Collection[str]]  # a column's name -> the labels known to be data, in lower case


class _Label(NamedTuple):
    """A label that may mean a total."""

    column: str
    text: str
    rows: np.ndarray  # positions
    is_plain: bool  # the word alone, unlike "North Total"


def without_totals(table: Table, remarks: Remarks, count: str | None = None, ordinary: Ordinary | None = None) -> Table:
    """Set aside the rows of totals and means, with a note. ``count`` is the column of counts, in a table of them."""
    if count is None:
        is_total = _totals_among_rows(table, remarks, ordinary)
    else:
        is_total = _totals_among_counts(table, count, ordinary)
    if is_total.any():
        remarks.note(f"Set aside as totals or means: {table.place(np.flatnonzero(is_total).tolist())}.")
    return table.keep(~is_total)


def _totals_among_rows(table: Table, remarks: Remarks, ordinary: Ordinary | None) -> np.ndarray:
    """Mark the clear totals, and note the rows that only look like one."""
    numeric = [name for name in table.names.values() if table[name].dtype.kind != "M" and table.is_numeric(name)]
    labels = _labels(table, numeric)
    labelled = _mask(table, labels)
    numbers = _numbers(table, numeric, labelled)
    blanks = [np.asarray(table[name].array.isna()) for name in table.names.values()]
    is_total = np.zeros(len(table), bool)
    looks_like_one = np.zeros(len(table), bool)

    if labelled.any():
        keys = _keys(table, numeric, labels)
        at_top = np.logical_and.accumulate(labelled)
        at_bottom = np.logical_and.accumulate(labelled[::-1])[::-1]
        has_odd_blank = _has_odd_blank(blanks, labelled)
        stands_apart = at_top | at_bottom | has_odd_blank
        guesses = _guesses(table, labels, at_top, at_bottom, has_odd_blank)
        chance = np.min([chances(numbers, keys, suspects) for suspects in guesses], axis=0)
        tries = np.where(stands_apart, stands_apart.sum(), labelled.sum())
        is_total = (chance * tries < _CLEAR) | _agree_in_company(table, labels, chance)
        looks_like_one = stands_apart & (chance < _CLEAR_IF_SET_APART)
        for label in labels:
            is_set_apart = label.is_plain and stands_apart[label.rows].all()
            if is_set_apart and not (ordinary and label.text in ordinary(label.column)):
                is_total[label.rows] |= chance[label.rows] < _CLEAR_IF_SET_APART
                looks_like_one[label.rows] = True

    looks_like_one |= _statistics_after(table, is_total)
    is_data = ~is_total
    if numbers and is_data.any():
        has_blank = np.any(blanks, axis=0)
        looks_like_one[is_data] |= _unlabelled_sums([values[is_data] for values in numbers], has_blank[is_data])
    if doubted := np.flatnonzero(looks_like_one & is_data).tolist():
        remarks.note(f"Kept as data, though it looks like a summary: {table.place(doubted)}. If it is one, delete it.")
    return is_total


def _guesses(table: Table, labels: list[_Label], *looks: np.ndarray) -> Iterator[np.ndarray]:
    """Yield guesses at which labelled rows are summaries, since a total includes a firm called "Total Energies"."""
    labelled = _mask(table, labels)
    guesses = [labelled, *(labelled & look for look in looks)]
    for end in (0, len(table) - 1):
        guesses.append(labelled & (np.arange(len(table)) == end))
    for column in dict.fromkeys(label.column for label in labels):
        own = [label for label in labels if label.column == column]
        guesses.append(_mask(table, own))
        guesses.append(_mask(table, [label for label in own if label.is_plain]))
    yield from {guess.tobytes(): guess for guess in guesses if guess.any()}.values()


def _agree_in_company(table: Table, labels: list[_Label], chance: Array) -> np.ndarray:
    """Mark the subtotals that are clear together: most labelled rows of their column agree with a block."""
    found = np.zeros(len(table), bool)
    for column in {label.column for label in labels}:
        rows = _mask(table, [label for label in labels if label.column == column])
        telling = np.sort(chance[rows & (chance < _CLEAR_IN_COMPANY)])
        # The clearest is left out, so that one real total cannot vouch for a namesake.
        if 2 * len(telling) > rows.sum() and telling[1:].prod() < _CLEAR:
            found |= rows & np.isfinite(chance)
    return found


def _has_odd_blank(blanks: list[np.ndarray], labelled: np.ndarray) -> np.ndarray:
    """Mark the rows that are blank in a column that all the unlabelled rows fill."""
    found = np.zeros(len(labelled), bool)
    for is_blank in blanks:
        if not is_blank[~labelled].any():
            found |= is_blank
    return found


def _statistics_after(table: Table, is_total: np.ndarray) -> np.ndarray:
    """Mark the rows, such as "Max" and "SD", that follow the last total."""
    found = np.zeros(len(table), bool)
    if not is_total.any():
        return found
    last_total = np.flatnonzero(is_total)[-1]
    for row in range(last_total + 1, len(table)):
        if not any(_STATISTIC.fullmatch(str(cell).strip().lower()) for cell in table.frame.iloc[row]):
            break
        found[row] = True
    return found


def _unlabelled_sums(numbers: list[Array], has_blank: np.ndarray) -> np.ndarray:
    """Mark the rows that clearly sum others, among the first, the last, and large rows with blank cells."""
    positions = np.arange(len(has_blank))
    is_large = np.zeros(len(has_blank), bool)
    for values in numbers:
        is_large |= np.abs(values) > np.nanmax(np.abs(values[~has_blank]), initial=0)
    guesses = [has_blank & is_large]
    for end in positions[[0, -1]]:
        if any(abs(values[end]) >= np.nanmax(np.abs(values), initial=0) for values in numbers):
            guesses.append(positions == end)
    chance = np.min([chances(numbers, {}, suspects, means=False) for suspects in guesses], axis=0)
    return np.asarray(chance < _CLEAR)


def _totals_among_counts(table: Table, count: str, ordinary: Ordinary | None) -> np.ndarray:
    """Mark the rows that are labelled as totals. Raise if the count of one is no sum or mean."""
    numeric = [str(table[count].name)]
    labels = [x for x in _labels(table, numeric) if not (ordinary and x.text in ordinary(x.column))]
    labelled = _mask(table, labels)
    if labelled.any():
        chance = chances([table.parse(count).values], _keys(table, numeric, labels), labelled, loose=True)
        for label in labels:
            wrong = label.rows[np.isinf(chance[label.rows])].tolist()
            if wrong:
                refuse_rows(table, wrong[:1], f"is labelled {label.text!r}, but is no sum or mean of other rows")
    return labelled


def refuse_subtotals(table: Table, count: str, filled: pd.DataFrame) -> None:
    """In a table of counts, raise at a row with a blank key, unless it is a small cell of missing values."""
    counts = table.parse(count).values
    keys = _keys(table, [str(table[count].name)], labels=[])
    is_cell = filled.all(axis=1).to_numpy()
    is_sum = np.isfinite(chances([counts], keys, ~is_cell, means=False, loose=True))

    def alike(row: int, names: Collection[str]) -> np.ndarray:
        same = np.ones(len(table), bool)
        for name in keys.keys() & set(names):
            same &= keys[name].codes == keys[name].codes[row]
        return same

    partial = np.flatnonzero(~is_cell)
    largest = partial[np.argsort(-counts[partial])][:_MOST_BLANK_KEYS]
    doubted = []
    for row in sorted(largest.tolist()):
        block = alike(row, filled.columns[filled.iloc[row]]) & is_cell
        # Published tables round their cells and suppress some, so a subtotal need not add up.
        is_large = counts[row] > 0.9 * counts[block].sum() > 0
        is_repeated = alike(row, filled.columns).sum() > 1
        if is_large or is_repeated or is_sum[row]:
            doubted.append(row)
    if doubted:
        refuse_rows(table, doubted, "leaves a key blank, as a subtotal does")

    # The blank may be in a key that is no feature.
    has_blank = np.zeros(len(table), bool)
    for key in keys.values():
        has_blank |= key.codes < 0
    is_large = counts > np.nanmax(counts[~has_blank], initial=0)
    is_sum = chances([counts], keys, has_blank, means=False, loose=True) < 1
    if (is_sum & is_large).any():
        refuse_rows(table, np.flatnonzero(is_sum).tolist(), "has blank cells, and its count is the sum of other rows")


def refuse_rows(table: Table, rows: list[int], why: str) -> NoReturn:
    others = f" ({table.place(rows[1:])})" if len(rows) > 1 else ""
    raise InputError(
        f"Cannot tell whether {table.place(rows[:1])} is data: it {why}. If it summarises other rows, delete it and "
        f"any like it{others}. If it is data, give it ordinary labels."
    )


def _labels(table: Table, numeric: list[str]) -> list[_Label]:
    """Find the labels that may mean a total. One that all rows have means none."""
    found = []
    for name in table.names.values():
        if table[name].dtype.kind != "O" or (name in numeric and not table.parse(name).words.any()):
            continue
        codes, texts = pd.factorize(table.labels(name))
        if len(texts) == 1:
            continue
        rows_of: dict[int, list[int]] = defaultdict(list)
        matching = [code for code, text in enumerate(texts) if _PLAIN_LABEL.fullmatch(text) or _PHRASE.fullmatch(text)]
        for row in np.flatnonzero(np.isin(codes, matching)).tolist():
            rows_of[codes[row]].append(row)
        for code, rows in rows_of.items():
            is_plain = bool(_PLAIN_LABEL.fullmatch(texts[code]))
            found.append(_Label(name, texts[code], np.array(rows), is_plain))
    return found


def _mask(table: Table, labels: list[_Label]) -> np.ndarray:
    mask = np.zeros(len(table), bool)
    for label in labels:
        mask[label.rows] = True
    return mask


def _numbers(table: Table, numeric: list[str], labelled: np.ndarray) -> list[Array]:
    """Return the columns whose arithmetic is checked, preferring those that the labelled rows fill."""
    columns = [table.parse(name).values for name in numeric if not is_named_like_an_id(name)]
    columns.sort(key=lambda values: np.isnan(values[labelled]).sum())
    return columns[:_MOST_COLUMNS]


def _keys(table: Table, numeric: list[str], labels: list[_Label]) -> dict[str, Key]:
    keys = {}
    for name in table.names.values():
        if name not in numeric and table[name].dtype.kind != "M":
            cells = table.labels(name)
            codes, _ = pd.factorize(cells)
            codes[cells == ""] = -1
            keys[name] = Key(codes, spans=_mask(table, [label for label in labels if label.column == name]))
    return keys
