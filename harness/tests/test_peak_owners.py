"""What is in memory at a peak, from the stored stacks to peaks.csv. The runs are made up."""

import unittest

from made_up import FRAMEWORK, Rank, held, line, native, python, write_job

from support import MIB, Case, read_csv

IMPORT = ("", "<frozen importlib._bootstrap>", 241, "_call_with_frames_removed", FRAMEWORK)
CALL = python("torch/nn/modules/module.py", function="Module._call_impl")
BACKWARD = python("torch/autograd/graph.py", function="_engine_run_backward")
STEP = python("torch/optim/optimizer.py", function="wrapper")
LOADER = python("torch/utils/data/_utils/fetch.py", function="fetch")
FLAT, SHARDS = "torch/distributed/fsdp/_flat_param.py", "torch/distributed/fsdp/_fully_shard/_fsdp_collectives.py"
OWN = line(2, "model.py")


class Owners(Case):
    def rows(self, *ranks, options=()):
        """Return peaks.csv, having checked that each peak's rows add up to it."""
        self.folder = write_job(self.scratch / f"run-{len(list(self.scratch.iterdir()))}", *ranks)
        self.text = self.memcurve("report", self.folder, *options, status=0).stdout
        rows = read_csv(self.folder / "peaks.csv")
        for key in {(row["rank"], row["metric"], row["phase"], row["peak"]) for row in rows}:
            own = [row for row in rows if (row["rank"], row["metric"], row["phase"]) == key[:3]]
            self.assertEqual(sum(int(row["bytes"]) for row in own), int(key[3]))
            self.assertEqual([bool(row["site"]) for row in own], [True] * (len(own) - 1) + [False])
        return rows

    def test_stacks_are_summed_by_line_role_and_process(self):
        rank = Rank().peaks(
            "host.heap",
            1000 * MIB,
            held(100 * MIB, python("scipy/spatial.py"), line(3)),
            held(300 * MIB, python("numpy/core.py"), python("scipy/linalg.py"), line(3)),
            held(200 * MIB, line(3), role="optimizer"),
            held(150 * MIB, line(3), process="DataLoader worker 2"),
            phase="checkpoint",
            at=170,
        )
        rows = self.rows(rank)
        self.assertEqual({(row["phase"], row["step"]) for row in rows}, {("checkpoint", "170")})
        self.assertEqual(
            [(int(row["bytes"]) // MIB, row["site"], row["role"], row["package"], row["process"]) for row in rows],
            [
                (400, "/job/train.py:3", "other", "scipy", ""),
                (200, "/job/train.py:3", "optimizer", "", ""),
                (150, "/job/train.py:3", "other", "", "DataLoader worker 2"),
                (250, "", "other", "", ""),
            ],
        )

    def test_estimates_that_exceed_the_total_are_scaled_down(self):
        rank = Rank().peaks("host.heap", 400 * MIB + 1, held(330 * MIB, line(1)), held(110 * MIB, line(2)))
        self.assertEqual([int(row["bytes"]) // MIB for row in self.rows(rank)], [300, 100, 0])

    def test_the_innermost_known_frame_gives_the_role(self):
        cases = (
            ("code", IMPORT),
            ("other", OWN, IMPORT),
            ("parameters", python("torch/nn/modules/linear.py", function="__init__"), OWN, IMPORT),
            ("activations", OWN, CALL),
            ("other", native("mkl_serv_allocate"), CALL),
            ("activations", CALL, BACKWARD),
            ("gradients", BACKWARD, OWN, STEP),
            ("other", OWN, STEP),
            ("optimizer", python("torch/optim/adam.py"), STEP),
            ("data", OWN, LOADER),
            ("data", CALL, OWN, LOADER),
            ("gradients", native("c10d::Reducer::rebuild_buckets"), CALL),
            ("parameters", python(FLAT, function="_alloc_padded_unsharded_flat_param"), BACKWARD),
            ("gradients", python(FLAT, function="unshard_grad")),
            ("parameters", python(SHARDS, function="allocate"), python(SHARDS, function="foreach_all_gather"), CALL),
            ("other", python("numpy/core.py")),
        )
        parts = [held(20 * MIB, *frames, line(1)) for _, *frames in cases]
        rank = Rank()
        for number, part in enumerate(parts):
            rank.peaks("host.heap", 400 * MIB, part, phase=f"case {number}", at=number + 1)
        rank.peaks("host.heap", 400 * MIB, held(MIB, CALL, line(1), role="parameters"), phase="named")
        roles = [row["role"] for row in self.rows(rank) if row["site"]]
        self.assertEqual(roles, [case[0] for case in cases] + ["parameters"])

    def test_a_pass_gives_its_highest_peaks_in_one_line(self):
        low, high = Rank(device=0), Rank(device=1)
        high.peaks("allocated", 900 * MIB, held(500 * MIB, IMPORT, line(1)), held(300 * MIB, CALL, line(7)), at=12)
        self.rows(low, high)
        self.assertIn(
            "\nPeak: 900 MiB of allocated memory on GPU 1 at step 12 in train, on rank 1, with 300 MiB of activations "
            "from /job/train.py:7; 400 MiB of resident memory in train, on rank 0.\n",
            self.text,
        )

    def test_a_pass_names_mapped_files_unless_they_are_code_or_were_copied(self):
        for phase, copied, is_named in (("setup", 0, True), ("import", 0, False), ("setup", 600 * MIB, False)):
            with self.subTest(phase=phase, copied=copied):
                rank = Rank().peaks("host.file", MIB, phase="", at=1).peaks("host.file", 601 * MIB, phase=phase)
                self.rows(rank.peaks("host.heap", 900 * MIB, held(copied, line(3), role="parameters")))
                self.assertEqual("Mapped files hold another 600 MiB" in self.text, is_named, self.text)

    def test_a_folder_without_peaks_has_no_rows_and_a_damaged_one_is_refused(self):
        self.assertEqual(self.rows(Rank()), [])
        path = self.folder / "stacks" / "rank-0-peaks.csv"
        for row, words in (("1,0,1,much,,,,", "'much' is no size"), ("1,0,1,9,1,,,5", "no row before it opens a peak")):
            path.write_text(f"metric,phase,step,epoch,time_s,peak,stack,role,process,bytes\nhost.heap,,{row}\n")
            self.assertIn(words, self.memcurve("check", self.folder, status=2).stderr)


if __name__ == "__main__":
    unittest.main()
