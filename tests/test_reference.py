"""Fits of public data against the values that R gives. tests/data/SOURCES.md has the credits."""

import pytest

from tests.validation.reference import CASES, comparisons


@pytest.mark.parametrize("case", CASES, ids=[case["id"] for case in CASES])
def test_agrees_with_r(case):
    found = list(comparisons(case))
    assert found
    for what, ours, theirs, tolerance in found:
        assert ours == (theirs if tolerance is None else pytest.approx(theirs, rel=tolerance, abs=1e-10)), what
