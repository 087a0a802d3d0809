"""A library is blamed for its own leak, and for nothing else. The library here is one that the tests install."""

import unittest

from holders_support import HoldersCase, findings

from support import marked_line

LIBRARY = """
import ctypes, functools

class Study:
    def __init__(self):
        self._seen, self._attributes = {}, []

    def score(self, sample):
        self._seen[len(self._seen)] = bytes(sample)

    def set_attribute(self, value):
        self._attributes.append(value)

    def optimize(self, objective, count):
        for number in range(count):
            self._attributes.append({})
            objective(number)

    def set_value(self, value):
        self._attributes[-1]["value"] = value

    @functools.lru_cache(maxsize=None)
    def split(self, text):
        return text.upper()

class Metric:
    def __init__(self):
        self.reset()

    def reset(self):
        self.values = []

    def update(self, value):
        self.values.append(value)

def distance(sample):
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(sample))

def convert(rows):
    for row in rows:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object([*row.items()]))
"""

JOB = """
import sys, time
import memcurve, somelib

study, metric, way = somelib.Study(), somelib.Metric(), sys.argv[1]

def record(sample):
    text = bytes(sample)
    return {"text": text}

def work(step):
    sample = bytearray(30_000)
    if way == "own":
        study.score(sample)  # own
    elif way == "given":
        study.set_attribute(sample)  # given
    elif way == "inside":
        study.set_value(sample)  # inside
    elif way == "metric":
        metric.update(sample)  # metric
    elif way == "cache":
        study.split(f"{step:30000}")  # cache
    elif way == "items":
        rows = [record(sample)]
        somelib.convert(rows)  # items
    else:
        somelib.distance(sample)  # reference
    memcurve.step()
    time.sleep(0.003)

if way == "inside":
    study.optimize(work, 700)
else:
    for step in range(700):
        work(step)
"""


class Libraries(HoldersCase):
    def finding(self, way):
        folder = self.scratch / "site-packages"
        self.write("site-packages/somelib.py", LIBRARY)
        self.write("site-packages/some_lib-1.2.dist-info/RECORD", "somelib.py,,\n")
        script = self.write("job.py", JOB)
        self.environment["PYTHONPATH"] = str(folder)
        run = self.watch(script, way)
        self.assertEqual(run.manifest["packages"]["some-lib"], "1.2")
        self.assertEqual(findings(run)[0]["retained_at"], marked_line(script, way), run.stderr)
        return findings(run)[0]

    def test_its_own_container_or_cache(self):
        for way, holder in (("own", "study._seen"), ("cache", "somelib.Study.split")):
            with self.subTest(way):
                row = self.finding(way)
                self.assertEqual((row["package"], row["holder"]), ("some-lib 1.2", holder))
                self.assertIn("another release of some-lib", row["advice"])

    def test_a_reference_that_it_never_gives_back(self):
        for way in ("reference", "items"):
            with self.subTest(way):
                row = self.finding(way)
                self.assertEqual((row["package"], row["holder"]), ("some-lib 1.2", ""))

    def test_what_the_user_gave_it_to_keep(self):
        given = "some-lib keeps what this line gives it"
        for way, advice in (("given", given), ("inside", given), ("metric", "metric.reset()")):
            with self.subTest(way):
                row = self.finding(way)
                self.assertEqual(row["package"], "")
                self.assertIn(advice, row["advice"])


if __name__ == "__main__":
    unittest.main()
