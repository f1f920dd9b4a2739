"""The commands under torchrun."""

import json

import numpy as np
import pandas as pd
import pytest
import torch

from tests.distributed import jobs
from tests.distributed.launching import torchrun
from tests.hmp.modes.stick_figures import windows
from tests.lightning.toys import MODES


def test_gait_evaluate_fails_with_a_killed_rank_and_then_resumes(tmp_path, cli):
    jobs.cycles().save(tmp_path / "cycles")
    command = ["gait", "evaluate", tmp_path / "cycles", "--methods=jiang,ball,mmc-jc"]
    cli(*command, "--json", tmp_path / "alone.json")
    command += ["--resume=saved", "--json=shared.json"]

    dying = ["--max-restarts=1", "-m", "tests.distributed.dying", "saved/*.safetensors"]
    killed = torchrun(tmp_path, *dying, *command)
    assert killed.returncode != 0
    assert "SIGKILL" in killed.stderr
    assert not (tmp_path / "shared.json").exists()
    saved = {path: path.stat().st_ino for path in tmp_path.glob("saved/*.safetensors")}
    assert len(saved) >= 2, "the attempt that torchrun restarted should have got further"

    resumed = torchrun(tmp_path, "-m", "torchgait", *command)
    assert resumed.returncode == 0, resumed.stderr
    assert resumed.stdout.count("mmc-jc") == 1
    assert {path: path.stat().st_ino for path in saved} == saved
    alone, shared = (
        jobs.without_times(json.loads((tmp_path / name).read_text()))
        for name in ("alone.json", "shared.json")
    )
    assert shared == pytest.approx(alone, rel=1e-4)


def test_hmp_score_prints_and_writes_once_what_one_process_does(tmp_path, cli):
    past, future, classes = windows(41, seed=1)
    noise = torch.randn(41, 4, 1, 1, 3, generator=torch.Generator().manual_seed(0))
    pred = future[:, None] + 0.02 * noise
    arrays = {"past": past, "future": future, "classes": classes, "pred": pred}
    np.savez(tmp_path / "all.npz", **{name: rows.numpy() for name, rows in arrays.items()})
    np.savez(tmp_path / "one.npz", past=past[:1].numpy(), pred=pred[:1].numpy())
    command = ["hmp", "score", tmp_path / "all.npz", tmp_path / "one.npz", "--modes", MODES]

    alone = cli(*command, "--per-query", tmp_path / "alone.csv")
    shared = torchrun(tmp_path, "-m", "torchgait", *command, "--per-query=shared.csv")
    assert shared.returncode == 0, shared.stderr
    assert shared.stdout == alone.out
    tables = [pd.read_csv(tmp_path / name) for name in ("alone.csv", "shared.csv")]
    assert len(tables[0]) == 42
    pd.testing.assert_frame_equal(*tables, rtol=1e-4)
