"""The judge's statistics against SciPy's."""

import ctypes
import sys
import unittest

from support import job

try:
    import numpy as np
    from scipy import stats
except ImportError:
    print("skipped: this Python has no SciPy")
    sys.exit(77)

DOUBLE, SIZE, ARRAY = ctypes.c_double, ctypes.c_size_t, np.ctypeslib.ndpointer(np.float64)


class Line(ctypes.Structure):
    _fields_ = tuple((name, DOUBLE) for name in ("slope", "intercept", "slope_error", "autocorrelation"))


def ours(name, result, *arguments):
    function = getattr(ctypes.CDLL(job("libstatistics.so")), f"statistics_{name}")
    function.restype, function.argtypes = result, arguments
    return function


class Statistics(unittest.TestCase):
    def test_students_distribution(self):
        for freedom in (1, 2, 3, 4.5, 10, 22, 94):
            for t in (-3, 0, 0.1, 1, 2.5, 8, 40, 1e4):
                np.testing.assert_allclose(ours("t_tail", DOUBLE, DOUBLE, DOUBLE)(t, freedom), stats.t.sf(t, freedom))
            for tail in (0.4, 0.025, 1e-4):
                found = ours("t_quantile", DOUBLE, DOUBLE, DOUBLE)(tail, freedom)
                np.testing.assert_allclose(found, stats.t.isf(tail, freedom), rtol=1e-6)

    def test_fits_and_medians(self):
        random = np.random.default_rng(1)
        for count in (3, 4, 24, 95, 96):
            x = np.sort(random.uniform(0, 1000, count))
            y = np.round(4e10 + 300 * x + np.cumsum(random.normal(0, 1e5, count)), -4)
            line, expected = ours("fit_line", Line, ARRAY, ARRAY, SIZE)(x, y, count), stats.linregress(x, y)
            residuals = y - expected.intercept - expected.slope * x
            np.testing.assert_allclose(
                [line.slope, line.intercept, line.slope_error, line.autocorrelation],
                [*expected[:2], expected.stderr, residuals[1:] @ residuals[:-1] / (residuals @ residuals)],
                rtol=1e-6,
            )
            slope = ours("theil_sen", DOUBLE, ARRAY, ARRAY, SIZE)(x, y, count)
            np.testing.assert_allclose(slope, stats.theilslopes(y, x)[0])
            np.testing.assert_allclose(ours("deviation", DOUBLE, ARRAY, SIZE)(y, count), stats.tstd(y))
            self.assertEqual(ours("median", DOUBLE, ARRAY, SIZE)(y.copy(), count), np.median(y))


if __name__ == "__main__":
    unittest.main()
