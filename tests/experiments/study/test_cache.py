import shutil
import sys
from pathlib import Path

import pytest

import learning
from crawler import model_path
from experiments.study import Trial, create_training_trial, jobs
from experiments.study.cache import JobFactory, list_source_files
from experiments.study.definition import Dependencies

PLUGIN = """
import imported_early
from experiments import register_study
from experiments.study import Findings, Trial

def run_trial(seed):
    import imported_late
    return {"score": imported_early.VALUE + imported_late.VALUE}

register_study("sum", "?", lambda quick: {"sum": Trial(run_trial)}, lambda results: Findings())
"""


def compute_key(trial, seed=100):
    return JobFactory(lambda key: None).create_job(trial, seed).key


def test_default_dependencies_include_every_subpackage():
    paths = set(list_source_files(Dependencies()))
    root = Path(learning.__file__).parents[1]
    for directory in ("learning", "crawler", "experiments/training"):
        assert set((root / directory).rglob("*.py")) <= paths
    assert model_path("crawler.xml") in paths


def test_key_follows_seed_arguments_and_captured_values():
    def create_trial(factor):
        return Trial(lambda seed: {"score": factor})

    trial = create_training_trial(1000, agent="sarsa")
    variants = [trial, trial.with_arguments(levels=3), create_trial(1), create_trial(2)]
    keys = [*map(compute_key, variants), compute_key(trial, 101)]
    assert len(set(keys)) == 5 and compute_key(trial) == keys[0]


def test_key_follows_the_content_of_a_robot_and_not_its_path():
    keys = []
    for directory in ("a", "b", "edited"):
        shutil.copytree(model_path("hexapod.xml").parent, directory)
        path = Path(directory, "hexapod.xml")
        if directory == "edited":
            site = '<worldbody><site name="marker"/>'
            path.write_text(path.read_text("utf-8").replace("<worldbody>", site), "utf-8")
        keys.append(compute_key(create_training_trial(1000, model=str(path))))
    assert keys[0] == keys[1] != keys[2]


def test_key_follows_nested_source_files(tmp_path, monkeypatch, isolated_plugins):
    Path("toy_package/nested").mkdir(parents=True)
    Path("toy_package/__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    trial = create_training_trial(1000)._replace(
        dependencies=Dependencies(("toy_package/**/*.py",))
    )
    compute_key(trial)  # imports the package, which then counts as a user's module
    keys = set()
    for value in (1, 2):
        Path("toy_package/nested/module.py").write_text(f"VALUE = {value}")
        keys.add(compute_key(trial))
    assert len(keys) == 2


def test_arbitrary_object_is_refused_as_an_argument():
    with pytest.raises(ValueError, match="JSON values or functions"):
        compute_key(create_training_trial(1000, levels=object()))


def test_editing_a_module_that_a_plugin_imports_invalidates_runs(
    cli, inline_workers, isolated_plugins, monkeypatch, read_summary, list_data_files
):
    Path("plugin.py").write_text(PLUGIN)
    # Each edit changes the file's size, so that Python does not reuse its bytecode.
    for early, late, expected_run_count in [(1, 2, 1), (1, 2, 1), (1, 30, 2), (400, 30, 3)]:
        Path("imported_early.py").write_text(f"VALUE = {early}")
        Path("imported_late.py").write_text(f"VALUE = {late}")
        # Reset the state that a new process would not have.
        for name in ("plugin", "imported_early", "imported_late"):
            sys.modules.pop(name, None)
        monkeypatch.setattr(jobs, "_imported_digests", {})
        jobs._list_user_files.cache_clear()
        cli("study", "sum", "--plugin", "plugin.py", "--seeds", 1)
        assert read_summary("studies/sum")["sum"]["iqm"] == str(early + late)
        assert len(list_data_files("studies/sum")) == expected_run_count
