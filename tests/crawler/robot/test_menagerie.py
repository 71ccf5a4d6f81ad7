import pytest

from crawler.errors import ModelError
from crawler.robot.menagerie import find_robot_file


@pytest.fixture(autouse=True)
def use_local_menagerie(tmp_path, monkeypatch):
    monkeypatch.setenv("MENAGERIE_ROOT", str(tmp_path))


def test_name_resolves_to_the_scene_file(tmp_path):
    (tmp_path / "unitree_go1").mkdir()
    assert find_robot_file("unitree_go1") == tmp_path / "unitree_go1" / "scene.xml"
    assert find_robot_file("hexapod").is_file()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("go2", "Did you mean 'unitree_go2'"),
        ("Unitree-Go1", "Did you mean 'unitree_go1'"),
        ("crawlr", "Did you mean 'crawler'"),
        ("robot.xml", "use --model"),
        ("", "include crawler, hexapod"),
        ("unitree_a1", "MENAGERIE_ROOT"),
    ],
)
def test_unavailable_name_gets_a_hint(name, message):
    with pytest.raises(ModelError, match=message):
        find_robot_file(name)
