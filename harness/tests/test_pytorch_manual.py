"""The users' pages are true: their commands run, their samples are what is printed, and their links lead somewhere."""

import os
import re
import shutil
import unittest
from pathlib import Path

from support import MEMCURVE, ROOT, Case, torch_python

USERS_PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ALL_PAGES = [*USERS_PAGES, ROOT / "CHANGELOG.md", ROOT / "results" / "README.md", *(ROOT / "docs").glob("*/*.md")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def without_figures(text):
    """Return the lines, but not those of a table of sizes, whose small rows come and go."""
    lines = (line for line in text.splitlines() if not re.match(r" +[+-]?[\d.]+ \w+ ", line))
    return [re.sub(r"\d[\d.,]*( [KMG]?i?B)?", "N", line.split(" (the ")[0]) for line in lines if line]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"(?ms)^```.*?^```", "", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Manual(Case):
    def shell(self, command):
        path = os.pathsep.join([str(Path(MEMCURVE).parent), str(Path(torch_python()).parent), os.environ["PATH"]])
        return self.execute("bash", "-c", command, env={"PATH": path})

    def check_sample(self, sample):
        for command in re.findall(r"^\$ (.*)", sample, re.M):
            printed = self.shell(command).stderr
        shown = sample[sample.index("\n", sample.rindex("$ ")) :]
        self.assertEqual([line for line in without_figures(shown) if line not in without_figures(printed)], [], printed)
        self.assertIn(re.search(r"(\w+ +train\.py:\d+)", shown)[1], printed)

    def test_the_samples_and_the_commands_that_say_how_they_exit(self):
        shutil.copy(ROOT / "docs" / "examples" / "train.py", self.scratch)
        self.write("train.log", "".join(f"step {step} rss: {800 + step} MiB\n" for step in range(200)))
        self.write("server.log", "".join(f"served {count} requests, holding {count}.5\n" for count in range(200, 400)))
        for sample in (block for page in USERS_PAGES for block in blocks(page, "console")):
            with self.subTest(sample.splitlines()[0]):
                self.check_sample(sample)
        shutil.move(self.scratch / "run", self.scratch / "first")
        text = "".join(
            block
            for page in sorted(USERS_PAGES, key=lambda page: page.name == "gate.md")
            for block in blocks(page, "sh")
        )
        commands = re.findall(r"^(.*?) +# exits (\d)", text, re.M)
        self.assertGreater(len(commands), 7)
        for command, status in commands:
            with self.subTest(command):
                done = self.shell(command)
                self.assertEqual(done.returncode, int(status), done.stdout + done.stderr)
        rules = self.write("rules.csv", blocks(ROOT / "docs" / "growth.md", "csv")[0])
        limits = self.write("limits.csv", blocks(ROOT / "docs" / "gate.md", "csv")[0])
        self.memcurve("check", "first", "--suppressions", rules, status=0)
        self.memcurve("check", "first", "--limits", limits, status=0)

    def test_every_other_command_has_options_that_are_taken(self):
        text = "".join(block for page in USERS_PAGES for block in blocks(page, "(?:sh|yaml)"))
        commands = re.findall(r"\b(memcurve [^`#\n]*?)(?: -- .*| +#.*)?$", text, re.M)
        self.assertGreater(len(commands), 15)
        for command in commands:
            with self.subTest(command):
                done = self.execute("bash", "-c", f"{Path(MEMCURVE).parent}/{command} --help")
                self.assertEqual(done.returncode, 0, done.stderr)

    def test_the_reference_is_that_of_the_table_of_options(self):
        self.assertIn(self.memcurve("--reference", status=0).stdout, (ROOT / "docs" / "commands.md").read_text())

    def test_every_scenario_is_listed(self):
        names = re.findall(r"^\S+", self.memcurve("list", status=0).stdout, re.M)
        self.assertEqual([name for name in names if f"`{name}`" not in (ROOT / "docs" / "qualify.md").read_text()], [])

    def test_links_lead_somewhere(self):
        for page in ALL_PAGES:
            for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", re.sub(r"`[^`\n]*`", "", page.read_text())):
                with self.subTest(page=page.name, link=f"{file}#{anchor}"):
                    target = page.parent / file if file else page
                    self.assertTrue(target.exists() and (not anchor or anchor in anchors(target)))


if __name__ == "__main__":
    unittest.main(verbosity=2)
