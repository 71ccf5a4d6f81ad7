import json
import shutil
import zipfile
from pathlib import Path

import pytest
from matplotlib.figure import Figure

from experiments.study import Findings, Study, Trial
from experiments.study.runner import run_studies

pytestmark = pytest.mark.usefixtures("inline_workers")


def return_seed(seed, offset=0):
    return {"score": seed + offset}


def create_study(figure_name="scores", **conditions):
    conditions = conditions or {"=first": Trial(return_seed)}
    findings = Findings(figures={figure_name: Figure((1, 1))})
    return Study("toy", "<b>Which?</b>", lambda quick: conditions, lambda results: findings)


def test_rerun_adds_runs_and_archives_only_its_own_files(list_data_files, read_summary):
    run_studies([create_study()], "out", seeds=1)
    first_runs, first_page = list_data_files("out"), Path("out/report.html").read_text("utf-8")
    assert "&lt;b&gt;Which?" in first_page
    Path("out/figures/notes.png").write_text("mine")
    run_studies([create_study()], "out", seeds=1)
    assert list_data_files("out") == first_runs and not Path("out/earlier").exists()

    run_studies([create_study()], "out", seeds=3)
    assert len(list_data_files("out")) == 3 and first_runs.items() < list_data_files("out").items()
    assert read_summary("out")["'=first"]["iqm"] == "101"
    assert Path("out/earlier/1/report.html").read_text("utf-8") == first_page
    archived_figures = {path.name for path in Path("out/earlier/1/figures").iterdir()}
    assert archived_figures == {"scores.png", "scores.pdf"}

    with pytest.raises(FileExistsError, match=r"notes\.png"):
        run_studies([create_study("notes")], "out", seeds=3)
    assert Path("out/figures/notes.png").read_text() == "mine"


def test_unselected_conditions_appear_with_their_stored_runs(read_summary, list_data_files):
    study = create_study(a=Trial(return_seed), b=Trial(return_seed, {"offset": 1}))
    run_studies([study], "out", seeds=3, is_selected="a".__eq__)
    assert list(read_summary("out")) == ["a"]
    run_studies([study], "out", seeds=1, is_selected="b".__eq__)
    assert {label: row["seeds"] for label, row in read_summary("out").items()} == {
        "a": "3",
        "b": "1",
    }
    before = list_data_files("out")
    run_studies([study], "out", seeds=1, is_selected="b".__eq__, fresh=True)
    assert len(list_data_files("out").items() - before.items()) == 1


@pytest.mark.parametrize("name", ["report.html", "summary.csv", "figures", "plan.json"])
def test_directory_with_a_users_file_is_refused(cli, name):
    Path(name).write_text("mine")
    assert name in cli("study", "sweeps", "--out", ".", status=2).err
    assert [path.name for path in Path().iterdir()] == [name] and Path(name).read_text() == "mine"


def test_plan_from_a_newer_release_is_refused():
    Path("plan.json").write_text('{"format_version": 99}')
    with pytest.raises(ValueError, match="newer release"):
        run_studies([create_study()], ".", redraw=True)


def test_format_1_sweep_redraws_with_its_diverged_runs_last(cli, v1_directory, read_summary):
    shutil.copytree(v1_directory / "study", "study")
    cli("study", v1_directory / "sweep.toml", "--redraw", "--out", "study")
    stable, diverged = read_summary("study").values()
    assert (stable["iqm"], stable["seeds"]) == ("-1355.56", "2")
    assert (diverged["iqm"], diverged["diverged"]) == ("-inf", "2")
    for path in [Path("study/plan.json"), *Path("study/data").iterdir()]:
        assert path.read_bytes() == (v1_directory / path).read_bytes()

    key = json.loads(Path("study/plan.json").read_text())["studies"]["sweep"]["learning_rate 0.2"][
        "runs"
    ][1]
    Path(f"study/data/{key}.json").unlink()  # as format 1 left a failed run
    cli("study", v1_directory / "sweep.toml", "--redraw", "--out", "study", status=1)
    assert "seed 101 failed" in Path("study/report.html").read_text("utf-8")


def test_format_1_built_in_studies_redraw_with_the_same_scores(cli, read_summary, monkeypatch):
    monkeypatch.setattr("experiments.study.report.save_figure", lambda figure, path: path.touch())
    # From `crawler study all --quick --seeds 1` of the first release, without its figures.
    zipfile.ZipFile(Path(__file__).with_name("v1_built_in_studies.zip")).extractall("all")
    expected_scores, diverged = read_summary("all"), read_summary("all", "diverged")
    Path("all/report.html").write_text("the original page")
    Path("all/figures").mkdir()
    Path("all/figures/algorithms.mp4").touch()  # an existing video is not rendered again
    cli("study", "all", "--redraw", "--out", "all")
    scores = read_summary("all")
    assert scores.keys() == expected_scores.keys() and len(scores) > 40
    for label, row in expected_scores.items():
        has_diverged = diverged.get(label, {}).get("iqm") == "1"
        assert scores[label]["iqm"] == ("-inf" if has_diverged else row["iqm"])
    page = Path("all/report.html").read_text("utf-8")
    assert page.count("<img") == 8 and "--quick run" in page
    assert page.count("from an earlier version of this study") == 5
    assert Path("all/earlier/1/report.html").read_text() == "the original page"
    cli("study", "all", "--redraw", "--out", "all")
    assert not Path("all/earlier/2").exists()
