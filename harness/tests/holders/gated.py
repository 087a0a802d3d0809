"""Tests for the pytest gate to run. The name of each says how it should end."""

import logging
import os
import unittest
import warnings

import pytest

history = []
setups = []


@pytest.fixture
def store():
    setups.append(1)
    return {"outputs": []}


@pytest.fixture(scope="module")
def shared():
    yield
    print("shared fixture ended")


def test_passes_unmarked(shared):
    assert "MEMCURVE_CHANNEL" not in os.environ


@pytest.mark.memcurve(steps=300)
def test_fails_by_a_leak(store):
    outputs = store["outputs"]
    outputs.append(bytes(9_999) + b"x")  # retains


@pytest.mark.memcurve(max_growth="1KiB/step")
def test_passes_though_it_is_noisy(store, caplog):
    logging.getLogger("job").warning("%s", "x" * 5000 + str(len(setups)))
    warnings.warn("x" * 5000 + str(len(setups)), DeprecationWarning, stacklevel=1)
    print("x" * 100)
    assert (len(setups), len(caplog.records), history) == (1, 1, [])


@pytest.mark.memcurve
def test_fails_at_its_tenth_step():
    history.append(0)
    assert len(history) < 10


@pytest.mark.memcurve(max_grow="1KiB/step")
def test_fails_by_a_slip():
    pass


@pytest.mark.memcurve(max_growth="1KiB")
def test_fails_by_a_wrong_limit():
    pass


@pytest.mark.memcurve
def test_fails_by_a_crash():
    os._exit(7)


@pytest.mark.memcurve(steps=15)
def test_fails_with_no_verdict():
    history.append(bytes(4_999_999) + b"x")


@pytest.mark.memcurve(max_growth="1KiB/step")
def test_passes_with_subtests(subtests):
    for width in range(5):
        with subtests.test(width=width):
            assert width < 5


@pytest.mark.skipif(True, reason="not here")
@pytest.mark.memcurve
def test_skipped():
    pass


@pytest.mark.xfail(strict=True, reason="a known leak")
@pytest.mark.memcurve
class TestKnown(unittest.TestCase):
    def test_xfails(self):
        history.append(bytes(9_999) + b"x")
