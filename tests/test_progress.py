import sys
from types import SimpleNamespace

import pytest

from glmfit import progress
from glmfit.design.source import MemorySource
from glmfit.design.threads import numerical


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_in_a_terminal_only(capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(progress, "DELAY", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    assert [list(progress.progress("ab", "Inner")) for _ in progress.progress(range(3), "Outer")] == [["a", "b"]] * 3
    shown = capsys.readouterr().err
    assert ("Outer: [" in shown, "Inner" in shown) == (is_terminal, False)


@pytest.fixture
def clock(monkeypatch):
    """The seconds that a terminal has waited, in a list."""
    now = [0.0]
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(progress, "_watched", lambda: True)
    return now


def test_short_stages_add_up_within_a_calculation_only(clock, capsys):
    def stages():
        for task in ("First", "Second", "Third"):
            for _ in progress.progress(range(1), task):
                clock[0] += 1.5
        MemorySource([1]).sum(abs)

    stages()
    assert not capsys.readouterr().err
    numerical(stages)()
    shown = capsys.readouterr().err
    assert ("Second" in shown, "Third" in shown, "Working" in shown, shown[-2:]) == (False, True, True, " \r")


def test_a_long_first_item_is_not_silent(clock, capsys):
    for _ in progress.progress(range(1), "Outer"):
        for _ in progress.progress(range(3), "Inner"):
            clock[0] += 1.5
    assert "0/1, 3 s" in capsys.readouterr().err


def test_a_loop_that_an_error_has_left_does_not_hide_the_next(monkeypatch, capsys):
    with pytest.raises(ZeroDivisionError) as kept:
        [1 / item for item in progress.progress([0, 1], "First")]
    monkeypatch.setattr("glmfit.progress.DELAY", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    list(progress.progress([0], "Second"))
    assert kept.traceback and "Second" in capsys.readouterr().err
