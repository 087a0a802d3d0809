"""Nothing healthy hides a leak, and healthy things do not add up to one. mixes.py makes the runs."""

import unittest

from mixes import wrong_mixes

from support import MEMCURVE


class Mixes(unittest.TestCase):
    def test_a_leak_fails_beside_healthy_things_and_those_pass_together(self):
        self.assertEqual([description for _, _, description in wrong_mixes(MEMCURVE, seed=1, count=160)], [])


if __name__ == "__main__":
    unittest.main()
