"""Made-up logs in which one series leaks 10 MiB a reading, and readings are 5 s apart."""

import datetime
import json
import random

from support import MIB, Case

START = datetime.datetime(2031, 12, 31, 23, 57)  # passes midnight and New Year
COUNT = 80
PEAK = 1000 + 10 * (COUNT - 1)
NOISE = random.Random(1)
PER_SECOND, PER_READING = (2, "s"), (10, "step")


def when(i):
    return START + datetime.timedelta(seconds=5 * i)


def date(i):
    return f"{when(i):%a %b %e %H:%M:%S} CET {when(i):%Y}"


def unix(i):
    return 1_900_000_000 + 5 * i


def leak(i):
    return 1000 + 10 * i


def log(poll, head="", tail="", count=COUNT):
    return head + "".join(poll(i) + "\n" for i in range(count)) + tail


class Logs(Case):
    def read(self, text, *options, status=1, name="log"):
        run = self.check(self.write(name, text), *options, "--format", "json", status=status)
        return json.loads(run.stdout)

    def expect(self, text, *options, rate=PER_READING, series=1, says=(), peak=PEAK, name="log"):
        """Exactly the leaking series fails, at its rate and with its peak; `says` are words of the notes."""
        result = self.read(text, *options, name=name)
        notes = "\n".join(result["notices"])
        self.assertEqual(len(result["verdicts"]), series, notes)
        (row,) = (row for row in result["verdicts"] if row["verdict"] != "pass")
        self.assertEqual((row["verdict"], row["per"]), ("fail", rate[1]), notes)
        self.assert_near(row["rate"], rate[0] * MIB, 0.005)
        self.assert_near(row["peak"], peak * MIB, 0.002)
        for words in says:
            self.assertIn(words, notes)
        return row

    def expect_saved_any_way(self, text, *options, **expected):
        windows = text.replace("\n", "\r\n")
        for content in (windows.encode("utf-16"), windows.encode("utf-8-sig"), text.rstrip("\n")):
            self.expect(content, *options, **expected)
        return self.expect(text, *options, **expected)

    def refusal(self, text, *options):
        return self.check(self.write("log", text), *options, status=2).stderr
