"""A plug-in's text may hold lone surrogates, as the name of a file that is not UTF-8 does."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import dre_bench
from dre_bench import InputError, Metric
from dre_bench.metrics.truth import MSE
from dre_bench.protocol import Declined
from tests.helpers import tiny_suite

pytestmark = pytest.mark.usefixtures("folder", "no_figures")
TEXT = "caf\udce9.csv"
SPELLED = r"caf\udce9.csv"


@dataclass
class Talks:
    where: str = "details"
    file: str = TEXT

    def declines(self, numerator, denominator, *, split):
        return TEXT if self.where == "declines" else None

    def fit(self, numerator, denominator, *, seed):
        if self.where == "error":
            raise OSError(TEXT)
        if self.where == "declined":
            raise Declined(TEXT)
        self.details = {TEXT: TEXT, "chosen": [TEXT]}
        return self

    def ratio(self, x):
        return np.exp(x[:, 0] / 2)


class Unreadable:
    def draw(self, *, seed, trial):
        raise OSError(TEXT)


def failing_score(outcome):
    raise OSError(TEXT)


def test_a_run_reports_them_spelled_out(capsys):
    methods = [dre_bench.use(Talks, where=where) for where in ("details", "declines", "declined", "error")]
    suite = tiny_suite(methods, metrics=[MSE, Metric("failing", "Failing", failing_score)], trials=1)
    dre_bench.run(suite, add_datasets=[Unreadable], out="a", verbose=True)
    dre_bench.table("a", settings=True, out="settings.csv", verbose=True)
    assert Path("a/failures.csv").read_text().count(SPELLED) == 1 + 3 * 2 + 4 * 2
    assert SPELLED in Path("a/report.html").read_text("utf-8")
    assert SPELLED in capsys.readouterr().out


@pytest.mark.parametrize("where", ["declines", "declined", "error"])
def test_the_other_commands_spell_them_out(where, pair):
    assert SPELLED in dre_bench.check(Talks(where))["fit"]
    with pytest.raises(InputError) as raised:
        dre_bench.weights(*pair, method=Talks(where))
    assert SPELLED in str(raised.value)


def test_details_do_not_stop_the_report_of_weights(pair, capsys):
    print(dre_bench.weights(*pair, method=Talks, out="w.csv", verbose=True))
    assert "Effective sample size" in capsys.readouterr().out
