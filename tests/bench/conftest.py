from dataclasses import replace

import pytest

from dre_bench.suites import core


@pytest.fixture
def small_core(monkeypatch, folder, no_figures):
    """Cut core down to three quick tasks of three kinds. Their shipped scores are found by key."""
    tasks = [task for task in core.TASKS if task.label in ("shift", "peaked", "additive 0.1")]
    monkeypatch.setattr(core, "SUITE", replace(core.SUITE, datasets=tasks))
