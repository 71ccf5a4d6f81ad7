import re
from pathlib import Path

import pytest

from experiments.study.runner import run_studies
from experiments.study.sweep import sweep

pytestmark = pytest.mark.usefixtures("inline_workers")

FAILING_ENV_PLUGIN = """
import gymnasium, numpy as np

SURVIVING_SEED = int(np.random.SeedSequence([100, 0, 0]).generate_state(1)[0])

class ConstantEnv(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(0, 1, (1,)), gymnasium.spaces.Discrete(2)

    def __init__(self, reward):
        self.reward, self.must_check_seed = reward, reward > 1

    def reset(self, *, seed=None, options=None):
        if self.must_check_seed and seed != SURVIVING_SEED:
            raise RuntimeError("lost the simulator")
        self.must_check_seed = False
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), self.reward, True, False, {}

gymnasium.register("Reliable-v0", ConstantEnv, kwargs={"reward": 1.0})
gymnasium.register("Unreliable-v0", ConstantEnv, kwargs={"reward": 2.0})
"""


def read_verdicts(directory):
    page = Path(directory, "report.html").read_text("utf-8")
    return re.findall(r'<td class="[\w-]+">([\w ]+)</td>', page)


def test_diverged_runs_rank_below_negative_returns(read_summary):
    study = sweep({"learning_rate": [0.2, 100.0]}, env="Pendulum-v1", agent="sarsa", decisions=1000)
    assert run_studies([study], "out", seeds=5) == []
    assert read_verdicts("out") == ["contradicted"]
    stable, diverged = read_summary("out").values()
    assert -2000 < float(stable["iqm"]) < -500 and stable["bounds"] == "95% interval"
    assert (diverged["iqm"], diverged["diverged"]) == ("-inf", "5")


def test_failed_seeds_prevent_a_verdict_and_survive_redraw(cli, isolated_plugins, read_summary):
    Path("envs.py").write_text(FAILING_ENV_PLUGIN)
    Path("s.toml").write_text(
        'agent = "random"\ndecisions = 100\n[vary]\nenv = ["Reliable-v0", "Unreliable-v0"]\n'
    )
    output = cli("study", "s.toml", "--plugin", "envs.py", "--seeds", 5, "--out", "out", status=1)
    assert 'envs.py", line' in output.err
    page = Path("out/report.html").read_text("utf-8")
    assert read_verdicts("out") == ["no verdict"] and page.count("lost the simulator") == 4
    row = read_summary("out")["env Unreliable-v0"]
    assert [row[key] for key in ("iqm", "seeds", "failed", "bounds")] == ["2", "1", "4", "range"]
    cli("study", "s.toml", "--redraw", "--out", "out", status=1)
    assert Path("out/report.html").read_text("utf-8") == page


def test_quick_run_gives_no_verdict_and_says_so():
    study = sweep(
        {"discount": [0.5, 0.9]}, env="MovingGoalMaze-v0", agent="tabular-q", decisions=10
    )
    for redraw in (False, True):
        run_studies([study], "out", seeds=5, quick=not redraw, redraw=redraw)
        assert read_verdicts("out") == ["no verdict"]
        assert "--quick run" in Path("out/report.html").read_text("utf-8")


def test_all_conditions_get_one_budget():
    conditions = sweep({"agent": ["sarsa", "replay"]}).create_conditions(False)
    assert [trial.arguments["decisions"] for trial in conditions.values()] == [240_000] * 2
    conditions = sweep({"decisions": [1000, 3000]}).create_conditions(False)
    assert [trial.arguments["decisions"] for trial in conditions.values()] == [1000, 3000]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("levels = 3", "[vary]"),
        ("[vary]\nlevels = []", "non-empty"),
        ("[vary]\nlevles = [3]", "levles"),
        ("[vary]\nseed = [1, 2]", "--seeds"),
        (f"[vary]\nlevels = {list(range(2, 300))}", "at most 200"),
    ],
)
def test_invalid_sweep_is_refused_before_anything_is_written(cli, text, expected_message):
    Path("s.toml").write_text(text)
    assert expected_message in cli("study", "s.toml", status=2).err
    assert not Path("studies").exists()
