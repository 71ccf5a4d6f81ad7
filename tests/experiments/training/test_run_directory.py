"""A run deletes or replaces only the files that a run wrote."""

from pathlib import Path

import pytest

from crawler import model_path
from experiments import Run

TRAIN = ("train", "--agent", "random", "--decisions", 1000, "--no-video", "--out", "run")
MODEL = ("--model", model_path("scene.xml"), "--task", "guided")


def write_user_files(*names):
    for name in names:
        Path("run", name).parent.mkdir(parents=True, exist_ok=True)
        Path("run", name).write_text("mine")
    return [Path("run", name) for name in names]


def test_unrelated_files_survive_create_overwrite_and_resume(cli):
    paths = write_user_files(
        *(".draft-paper/notes.txt", ".notes.tmp", ".lock", "robot.mjz"),
        *("snapshots/photo.jpg", "snapshots/1500.npz", "tensorboard/events.out.other"),
    )
    cli(*TRAIN, "--snapshot-every", 1000, "--tensorboard")
    cli("train", "--resume", "run", "--decisions", 2000, "--no-video")
    assert Path("run/snapshots/2000.npz").exists()
    cli(*TRAIN, "--overwrite")
    assert all(path.read_text() == "mine" for path in paths)
    assert {*Path("run/snapshots").iterdir(), *Path("run/tensorboard").iterdir()} <= set(paths)


@pytest.mark.parametrize(
    "name",
    [
        *("config.toml", "metrics.csv", "checkpoint.npz", "curve.png", "gait.mp4"),
        *("robot.mjz", "snapshots/1000.npz"),
    ],
)
def test_overwrite_keeps_a_user_file_with_a_run_file_name(cli, name):
    (path,) = write_user_files(name)
    flags = ("--overwrite", "--snapshot-every", 1000, *MODEL)
    assert name in cli(*TRAIN, *flags, status=2).err
    assert path.read_text() == "mine"


def test_run_is_replaced_only_with_overwrite_and_valid_settings(cli):
    cli(*TRAIN)
    expected = Path("run/metrics.csv").read_text()
    assert "--overwrite" in cli(*TRAIN, "--seed", 1, status=2).err
    cli(*TRAIN, "--overwrite", "--model", "missing.xml", status=2)
    assert Path("run/metrics.csv").read_text() == expected
    cli(*TRAIN, "--seed", 1, "--overwrite")
    assert Path("run/metrics.csv").read_text() != expected


def test_run_can_be_replaced_using_its_own_stored_robot(cli):
    cli(*TRAIN, *MODEL)
    expected = Path("run/metrics.csv").read_text()
    cli("train", "--config", "run/config.toml", "--out", "run", "--overwrite", "--no-video")
    assert Path("run/metrics.csv").read_text() == expected


def test_further_training_removes_the_outdated_video_and_curve(cli):
    cli(*TRAIN)
    Path("run/gait.mp4").touch()
    cli("train", "--resume", "run", "--no-video")
    assert Path("run/gait.mp4").exists()
    with Run.resume("run", 1001) as run:
        run.train()
    assert not Path("run/gait.mp4").exists() and not Path("run/curve.png").exists()
