import pytest

from learning.files import open_atomic, remove_temporary_files


def test_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "data"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), open_atomic(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"


def test_written_file_has_normal_permissions(tmp_path):
    (tmp_path / "reference").touch()
    with open_atomic(tmp_path / "data") as file:
        file.write(b"new")
    assert (tmp_path / "data").stat().st_mode == (tmp_path / "reference").stat().st_mode


def test_only_temporary_files_of_the_path_are_removed(tmp_path):
    other_names = {".data.notes.tmp", ".other.0123456789abcdef.tmp"}
    for name in {*other_names, ".data.0123456789abcdef.tmp"}:
        (tmp_path / name).touch()
    remove_temporary_files(tmp_path / "data")
    assert {path.name for path in tmp_path.iterdir()} == other_names
