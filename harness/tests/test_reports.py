"""The reports as files and on a terminal, and that users' text stays text in all of them."""

import fcntl
import os
import pty
import re
import struct
import sys
import termios
import unittest
import xml.etree.ElementTree as xml

import markdown_it
import pyte
from junitparser import Failure, JUnitXml

from generated import SPIKE, write_run
from support import BUILD, MEMCURVE, MIB, ROOT, Case, job, read_csv, read_to_end

KEEPER = job("keeper")
MARKUP = '<b x="1">&[a](//b)*c*|\x1b[2J'
HOSTILE_JOB = f"""
import memcurve, time
code = compile("kept.append(bytearray(99999))", "=cmd|" + {MARKUP!r} + ".py", "exec")
kept = []
for step in range(300):
    with memcurve.phase({MARKUP!r}):
        exec(code)
    memcurve.counter("@SUM(" + {MARKUP!r}, step)
    memcurve.step()
    time.sleep(0.002)
"""


def drawn(path, kind):
    """Return the points, in the axes' units, of a chart's shapes of one class, if they lie within its plot."""
    chart = xml.parse(path).getroot()
    left, right, bottom, top = map(float, chart.get("data-bounds").split())
    shapes = [shape for shape in chart.find("{*}svg").iter() if kind in shape.get("class", "").split()]
    shares = [[int(n) / 10000 for n in point.split(",")] for shape in shapes for point in shape.get("points").split()]
    return [(left + x * (right - left), top - y * (top - bottom)) for x, y in shares if 0 <= y <= 1]


class Text(Case):
    def assert_inert(self, folder, printed):
        self.assertNotIn("\x1b", printed)
        page = (folder / "report.html").read_text()
        self.assertIn("&lt;b x=&quot;1&quot;&gt;", page)
        self.assertNotIn("<b ", page)
        for path in (folder / "junit.xml", *folder.glob("charts/*.svg")):
            self.assertFalse(
                [element for element in xml.parse(path).iter() if element.tag.endswith("}b") or element.tag == "b"]
            )
        rendered = markdown_it.MarkdownIt("commonmark").enable("table").render((folder / "summary.md").read_text())
        self.assertNotRegex(rendered, r"<(?!/|(h3|p|strong|table|thead|tbody|tr|th|td|ul|li)>)")
        self.assertIn("[a](//b)*c*|", rendered)
        for path in folder.rglob("*.csv"):
            for row in read_csv(path):
                self.assertFalse([cell for cell in row.values() if re.match(r"\s*([=+@]|-\D)", cell or "")], path)

    def test_a_jobs_command_phases_counters_and_paths(self):
        run = self.live("--max-growth", "SUM*=0.1/step", "--", sys.executable, "-c", HOSTILE_JOB, "</script>", status=1)
        self.assert_inert(run.folder, run.stderr)
        self.assertEqual((run.folder / "report.html").read_text().count("</script>"), 1)

    def test_a_logs_name_and_columns(self):
        quoted = MARKUP.replace('"', '""')
        log = self.write(
            "-1+1 <b >.csv", f'step,"={quoted} rss (MiB)"\n' + "".join(f"{i},{9 * i}\n" for i in range(99))
        )
        run = self.memcurve("check", "--out", "reports", "--", log.name, status=1)
        self.assert_inert(self.scratch / "reports", run.stdout)


class Files(Case):
    def test_junit_is_read_by_a_common_reader(self):
        run = self.live("--", KEEPER, "heap", "4096", "300", "0", "marked", status=1)
        (suite,) = JUnitXml.fromfile(str(run.folder / "junit.xml"))
        failed = [case for case in suite if any(isinstance(result, Failure) for result in case.result)]
        self.assertEqual(
            ([case.name for case in failed], suite.failures, suite.tests), (["host.heap, rank 0"], 1, len(list(suite)))
        )

    def test_256_ranks_stay_small_and_show_the_odd_ones(self):
        folder = write_run(self.scratch / "run", 256, 300)
        self.assertIn("ranks 7,107,207: host heap grows", self.memcurve("report", folder, status=1).stdout)
        self.assertLess((folder / "report.html").stat().st_size, 3e6)
        chart = (folder / "charts" / "host.heap.svg").read_text()
        self.assertLessEqual({"rank 7", "rank 107", "rank 207"}, set(re.findall('data-label="([^"]*)', chart)))
        self.assertRegex(chart, r"spread of 25\d ranks")

    def test_a_day_is_thinned_and_keeps_its_peak(self):
        folder = write_run(self.scratch / "run", 4, 172_800, every=9)
        self.memcurve("report", folder, status=0)
        self.assertLess((folder / "report.html").stat().st_size, MIB)
        top = float(xml.parse(folder / "charts" / "host.heap.svg").getroot().get("data-bounds").split()[3])
        self.assert_near(top, 400e6 + SPIKE)

    def spiked_run(self, steps, spikes):
        """Return a run of 100 s with 100 MiB of heap, whose steps go from 10 s to 90 s. Each spike is 1 GiB more."""
        rows = [(time / 2, 100 * MIB) for time in range(200)] + [(time, 1124 * MIB) for time in spikes]
        rows += [(time + 0.001, 100 * MIB) for time in spikes]
        folder = write_run(self.scratch / f"run-{steps}", 1, 1)
        with open(folder / "curves" / "rank-0.csv", "w") as file:
            file.write("rank,time_s,step,epoch,phase,metric,value\n")
            for time, value in sorted(rows):
                step = int(min(max(time - 10, 0), 80) * steps / 80)
                file.write(f"0,{time},{step},0,train,host.heap,{value}\n")
        return folder

    def test_the_whole_job_shows_each_spike_where_it_was_and_the_limit(self):
        for steps in (20, 160):
            spikes = (5.1, 33.1, 61.1, 96.1)
            folder = self.spiked_run(steps, spikes)
            self.memcurve("report", "--max-peak", "host.heap=1GiB", folder, status=1)
            chart = folder / "charts" / "host.heap-stretches.svg"
            tops = sorted({x for x, y in drawn(chart, "ink") if y > 1100 * MIB})
            self.assertEqual(len(tops), len(spikes))
            for found, time in zip(tops, spikes, strict=True):
                self.assertAlmostEqual(found, time, delta=1)
            for path in (chart, folder / "charts" / "host.heap.svg"):
                self.assert_near(drawn(path, "limit")[0][1], 1024 * MIB, 0.01)
                self.assertNotIn("off the chart", path.read_text())

    def test_a_spike_outside_the_steps_gets_a_chart_on_whichever_rank_it_is(self):
        folder = write_run(self.scratch / "run", 3, 100)
        with open(folder / "curves" / "rank-2.csv", "a") as file:
            file.writelines(f"2,{time},100,2,train,device2.allocated,{size}e9\n" for time, size in ((51, 20), (52, 9)))
        self.memcurve("report", folder)
        tops = [y for path in folder.glob("charts/device*allocated*.svg") for _, y in drawn(path, "ink")]
        self.assert_near(max(tops), 20e9, 0.01)

    def test_the_recipes_plot_a_run(self):
        self.memcurve("--out", "run", "--", KEEPER, "heap", "4096", "300", "0", "marked", status=1)
        recipes = dict(re.findall(r"```(python|gnuplot)\n(.*?)```", (ROOT / "docs" / "results.md").read_text(), re.S))
        for program, language, picture in ((sys.executable, "python", "heap.png"), ("gnuplot", "gnuplot", "heap.svg")):
            done = self.execute(
                program, self.write("recipe", recipes[language]), env={"MPLCONFIGDIR": str(BUILD / "matplotlib")}
            )
            self.assertEqual(done.returncode, 0, done.stderr)
            self.assertGreater((self.scratch / picture).stat().st_size, 5000)

    def test_help_the_man_page_and_completion_know_every_command(self):
        commands = re.findall(r"^  memcurve ([a-z]+)\b.*  ", self.memcurve("--help").stdout, re.M)
        self.assertEqual(len(commands), 9)
        manual = self.memcurve("--man-page").stdout
        for command in commands:
            self.assertIn(f"Examples:\n  memcurve {command}", self.memcurve(command, "--help", status=0).stdout)
            self.assertIn(f"memcurve {command}", manual)
        script = self.write("completion", self.memcurve("--bash-completion").stdout)
        for words, expected in (
            ("co", "compare communicator-churn"),
            ("check --un", "--unit"),
            ("steady --backend c", "cuda cpu"),
        ):
            typed = f"COMP_WORDS=({MEMCURVE} {words}); COMP_CWORD={len(words.split())}"
            ask = f'. {script}; {typed}; _memcurve; echo "${{COMPREPLY[@]}}"'
            self.assertEqual(self.execute("bash", "-c", ask).stdout.strip(), expected)


class Terminal(Case):
    def on_terminal(self, **variables):
        chatter = "for i in $(seq 60); do printf 'line %s' $i; sleep 0.03; echo ' whole'; sleep 0.03; done"
        script = f"{KEEPER} heap 4096 450 10 marked >/dev/null & {chatter}; wait"
        pid, terminal = pty.fork()
        if pid == 0:
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 20, 160, 0, 0))
            environment = {"PATH": os.environ["PATH"], "TERM": "xterm", "LANG": "C.UTF-8", **variables}
            os.execve(
                MEMCURVE,
                [
                    MEMCURVE,
                    "--out",
                    str(self.scratch / "run"),
                    "--force",
                    "--timeout",
                    "9min",
                    "--",
                    "sh",
                    "-c",
                    script,
                ],
                environment,
            )
        output = read_to_end(terminal)
        os.close(terminal)
        os.waitpid(pid, 0)
        return output

    def test_the_live_line_leaves_the_jobs_output_whole(self):
        output = self.on_terminal()
        self.assertRegex(output.decode(), r"step \d+ \| heap [\d.]+ .iB, \+4\.0\d KiB/step so far \| [\d.]+ min left")
        screen = pyte.HistoryScreen(160, 20, history=999)
        pyte.ByteStream(screen).feed(output)
        above = ["".join(line[column].data for column in range(160)) for line in screen.history.top]
        lines = [line.rstrip() for line in above + screen.display]
        self.assertEqual(
            [line for line in lines if "line " in line or "whole" in line], [f"line {i} whole" for i in range(1, 61)]
        )
        self.assertFalse([line for line in lines if "so far" in line])
        self.assertTrue([line for line in lines if re.match(" +curve +▁.{10}█  steady", line)])
        self.assertIn(screen.margins, (None, (0, 19)))

    def test_no_color_is_plain(self):
        self.assertRegex(self.on_terminal(NO_COLOR="1").decode("ascii"), r"\A[^\x1b]*host heap grows[^\x1b]*\Z")


if __name__ == "__main__":
    unittest.main()
