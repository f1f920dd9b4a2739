"""Two real processes on gloo, over the loopback interface only."""

import os
import socket
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
HOST = "127.0.0.1"
# Only a hang takes this long.
PATIENCE = 600


def _environment(**variables):
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    ours = {"GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    return os.environ | ours | {"PYTHONPATH": str(ROOT)} | variables


def _free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return str(probe.getsockname()[1])


def torchrun(folder, *arguments):
    """Run torchrun with two ranks in `folder`, and return the finished process."""
    place = ["--nproc-per-node=2", f"--master-addr={HOST}", f"--master-port={_free_port()}"]
    command = [sys.executable, "-m", "torch.distributed.run", *place, f"--local-addr={HOST}"]
    return subprocess.run(
        [*command, *map(str, arguments)],
        cwd=folder,
        env=_environment(),
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )


def two_machines(folder, *arguments):
    """Run two ranks with nobody to watch over them. Return each one's status and stderr."""
    job = {"MASTER_ADDR": HOST, "MASTER_PORT": _free_port(), "TORCHELASTIC_RUN_ID": "test"}
    logs = [folder / f"rank{rank}.log" for rank in range(2)]
    ranks = []
    try:
        for rank, log in enumerate(logs):
            place = {"WORLD_SIZE": "2", "RANK": str(rank), "GROUP_RANK": str(rank)}
            environment = _environment(**job, **place, LOCAL_RANK="0", LOCAL_WORLD_SIZE="1")
            with log.open("w") as errors:
                command = [sys.executable, *map(str, arguments)]
                ranks.append(subprocess.Popen(command, cwd=folder, env=environment, stderr=errors))
        statuses = [rank.wait(PATIENCE) for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    return [(status, log.read_text()) for status, log in zip(statuses, logs, strict=True)]
