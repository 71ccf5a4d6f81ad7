import json
import os
import signal
import threading
from pathlib import Path

import psutil
import pytest
from distributed import LocalCluster

from crawler import model_path
from experiments.study import Findings, Study, Trial, Tuned
from experiments.study.runner import run_studies
from experiments.study.sweep import sweep

CLUSTER_OPTIONS = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
BLOCKING_PLUGIN = """
import os, pathlib, time
from experiments import register_study
from experiments.study import Findings, Trial

def run_trial(seed):
    is_first_run = not pathlib.Path("started").exists()
    pathlib.Path("started").touch()
    while not is_first_run and not pathlib.Path("release").exists():
        pathlib.Path(f"{os.getpid()}.pid").touch()
        time.sleep(0.1)
    return {"score": seed}

register_study("block", "?", lambda quick: {"a": Trial(run_trial)}, lambda results: Findings())
"""


def test_failures_affect_no_other_run_and_tuning_uses_other_seeds(tmp_path, read_summary):
    def run_trial(seed, failure="", level=0, marker=""):
        if failure == "exception" and seed == 100:
            raise ArithmeticError("deliberate")
        if failure == "crash" and seed == 100:
            os.kill(os.getpid(), signal.SIGKILL)
        if marker and not Path(marker).exists():
            Path(marker).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return {"score": -abs(level - (2 if seed < 100 else 1))}

    conditions = {
        **{failure: Trial(run_trial, {"failure": failure}) for failure in ("exception", "crash")},
        "one crash": Trial(run_trial, {"marker": str(tmp_path / "crashed")}, max_seeds=1),
        "tuned": Tuned(Trial(run_trial), [{"level": level} for level in (1, 2, 3)]),
    }
    study = Study("toy", "?", lambda quick: conditions, lambda results: Findings())
    failures = run_studies([study], "out", seeds=3, jobs=2)
    failed_runs = [failure.split(" failed")[0] for failure in failures]
    assert failed_runs == ["toy, exception, seed 100", "toy, crash, seed 100"]
    seed_counts = {label: int(row["seeds"]) for label, row in read_summary("out").items()}
    assert seed_counts == {"exception": 2, "crash": 2, "one crash": 1, "tuned": 3}
    tuned = json.loads(Path("out/plan.json").read_text())["studies"]["toy"]["tuned"]
    assert (tuned["tuned"], tuned["at_edge"]) == ({"level": 2}, [])


def test_cluster_survives_a_lost_worker_and_reports_a_lost_scheduler(
    request, spawn, wait_until, list_data_files
):
    robot = {"model": model_path("hexapod.xml"), "forward": "+y", "task": "guided"}
    study = sweep({"levels": [3, 5]}, agent="sarsa", decisions=300, **robot)
    Path("plugin.py").write_text(BLOCKING_PLUGIN)
    with LocalCluster(n_workers=1, **CLUSTER_OPTIONS) as cluster:
        address, worker_pid = cluster.scheduler_address, cluster.workers[0].pid

        def kill_worker():
            wait_until(lambda: list_data_files("cluster"))
            os.kill(worker_pid, signal.SIGKILL)

        thread = threading.Thread(target=kill_worker, daemon=True)
        thread.start()
        assert run_studies([study], "cluster", seeds=2, scheduler=address) == []
        thread.join(120)
        wait_until(lambda: cluster.workers[0].pid not in (None, worker_pid))

        process = spawn(
            "study", "block", "--plugin", "plugin.py", "--seeds", 2, "--scheduler", address
        )
        wait_until(lambda: list_data_files("studies/block") and list(Path().glob("*.pid")), process)
        cluster.sync(cluster.scheduler.close)
        error_output = process.communicate(timeout=120)[1]
        Path("release").touch()
    assert process.returncode == 1 and "Lost the connection to the Dask scheduler" in error_output
    assert "Traceback" not in error_output and len(list_data_files("studies/block")) == 1

    request.getfixturevalue("inline_workers")
    assert run_studies([study], "local", seeds=2) == []
    summary = Path("local/summary.csv").read_text()
    assert "levels 5,score,2" in summary and Path("cluster/summary.csv").read_text() == summary


def test_workers_exit_when_their_parent_is_killed(spawn, wait_until):
    Path("plugin.py").write_text(BLOCKING_PLUGIN)
    process = spawn("study", "block", "--plugin", "plugin.py", "--jobs", 1)
    wait_until(lambda: list(Path().glob("*.pid")), process)
    worker = psutil.Process(int(next(Path().glob("*.pid")).stem))
    process.kill()

    def has_exited():
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    try:
        wait_until(has_exited, timeout=30)
    finally:
        if not has_exited():
            worker.kill()


@pytest.mark.parametrize("arguments", [("--jobs", 0), ("--seeds", 1001)])
def test_limits_are_enforced(cli, arguments):
    assert "must be 1 to" in cli("study", "sweeps", *arguments, status=2).err
