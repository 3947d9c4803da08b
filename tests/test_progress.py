import sys

import pytest

from glmfit import progress


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_in_a_terminal_only(capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(progress, "DELAY", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    assert [list(progress.progress("ab", "Inner")) for _ in progress.progress(range(3), "Outer")] == [["a", "b"]] * 3
    shown = capsys.readouterr().err
    assert ("Outer: [" in shown, "Inner" in shown) == (is_terminal, False)
