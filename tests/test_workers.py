import subprocess
import sys
import time
from contextlib import suppress

import psutil

PARENT = """
import os, time
from joblib import delayed
from mc2vae_plugin.workers import worker_pool
print(*set(worker_pool(2)(delayed(os.getpid)() for _ in range(4))), flush=True)
time.sleep(60)
"""


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def test_workers_end_when_their_parent_is_killed():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", PARENT], **pipes) as parent:
        workers = [psutil.Process(int(pid)) for pid in parent.stdout.readline().split()]
        assert workers and all(map(alive, workers))
        parent.kill()
        deadline = time.monotonic() + 30
        while any(map(alive, workers)) and time.monotonic() < deadline:
            time.sleep(0.05)
    survivors = list(filter(alive, workers))
    for worker in survivors:
        worker.kill()
    assert not survivors
