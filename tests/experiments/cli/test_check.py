from importlib import resources
from pathlib import Path

import numpy as np
from PIL import Image

from crawler import model_path

ANT = resources.files("gymnasium") / "envs/mujoco/assets/ant.xml"


def test_report_shows_what_was_derived(cli, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "disable")
    output = cli("check", ANT, "--kp", 300).out
    assert "ankle_1, ankle_2, ankle_3, ankle_4 are at or past their limits" in output
    row = next(line for line in output.splitlines() if line.startswith("ankle_1 ")).split()
    assert (row[1], row[6], row[8], row[9]) == ("0.873", "300", "150", "+ankle_4")
    assert "No problems found.\nNo picture was saved." in output


def test_wrong_forward_axis_is_reported(cli, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "disable")
    assert "hardly move forward" in cli("check", model_path("hexapod.xml")).out
    assert "No problems" in cli("check", model_path("hexapod.xml"), "--forward=-y").out


def test_picture_marks_the_feet_and_replaces_no_file(cli, opengl):
    existing = Path("crawler-standing.png")
    existing.write_text("mine")
    assert "--overwrite" in cli("check", "crawler", "--out", existing, status=2).err
    cli("check", "crawler")
    assert existing.read_text() == "mine"
    red, green, blue = np.array(Image.open("crawler-standing-2.png"), int).T
    assert ((green > 2 * red) & (blue > green) & (blue > 180)).sum() > 200  # the cyan markers
    cli("check", "crawler", "--overwrite")
    assert existing.read_bytes().startswith(b"\x89PNG")


def test_bad_input_names_the_cause(cli):
    assert "Did you mean 'hexapod'" in cli("check", "hexpod", status=2).err
    assert "no model file" in cli("check", "missing.urdf", status=2).err
    assert ".png" in cli("check", "crawler", "--out", "picture.txt", status=2).err
