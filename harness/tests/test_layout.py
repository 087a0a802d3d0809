"""The parts of the harness include only what they declare, and the manual's picture of them is true."""

import json
import re
import shlex
import unittest

from support import BUILD, ROOT, Case

HARNESS = ROOT / "harness"
DECLARED = {
    name: set(uses.split())
    for name, uses in re.findall(
        r"^memcurve_part\((\w+)(?: USES)?([^)]*)\)", (HARNESS / "CMakeLists.txt").read_text(), re.M
    )
}


def drawn_parts():
    """Return the table in docs/internals/README.md that has a column "May use", by its first column."""
    text = (ROOT / "docs" / "internals" / "README.md").read_text()
    heading, _, *rows = re.search(r"^\|.*may use.*\n(\|.*\n)+", text, re.M | re.I)[0].splitlines()
    column = [cell.strip().lower() for cell in heading.split("|")].index("may use")
    known = {*DECLARED, "protocol"}
    cells = [row.split("|") for row in rows]
    return {row[1].strip(" `/"): set(re.findall(r"\w+", row[column])) & known for row in cells}


class Layout(Case):
    def compile_in(self, part, header):
        """Compile a file that includes the header, exactly as the build compiles the files of that part."""
        entries = json.loads((BUILD / "compile_commands.json").read_text())
        entry = next(entry for entry in entries if f"/memcurve-{part}.dir/" in entry["command"])
        words = shlex.split(entry["command"])
        source = self.write("probe.c", f'#include "{header}"\n')
        return self.execute(*words[: words.index("-o")], "-fsyntax-only", source)

    def test_a_wrong_include_fails_the_build(self):
        for part, allowed, wrong in (
            ("ledger", "model/curve.h", "store/run.h"),
            ("ledger", "detect/trend.h", "decide/decide.h"),
            ("store", "model/curve.h", "ledger/ledger.h"),
            ("probe", "agent/protocol.h", "launch/job.h"),
            ("probe", "agent/protocol.h", "agent/agent.h"),
        ):
            with self.subTest(part=part, wrong=wrong):
                self.assertTrue((HARNESS / wrong).exists())
                self.assertEqual(self.compile_in(part, allowed).stderr, "")
                refused = self.compile_in(part, wrong)
                self.assertNotEqual(refused.returncode, 0)
                self.assertIn(wrong, refused.stderr)

    def test_no_include_gets_round_that_by_a_relative_path(self):
        sources = [path for part in DECLARED for path in (HARNESS / part).rglob("*.[ch]")]
        self.assertGreater(len(sources), len(DECLARED))
        self.assertEqual([path for path in sources if re.search(r'#include\s*["<](/|.*\.\./)', path.read_text())], [])

    def test_every_folder_of_c_is_a_part(self):
        folders = {path.relative_to(HARNESS).parts[0] for path in HARNESS.glob("*/**/*.c")}
        self.assertEqual(folders - {"agent", "tests"}, set(DECLARED))

    def test_the_manual_draws_what_is_declared(self):
        drawn = drawn_parts()
        self.assertEqual({part: drawn.get(part) for part in DECLARED}, DECLARED)


if __name__ == "__main__":
    unittest.main()
