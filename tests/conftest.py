import importlib
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

REGISTRIES = {
    "learning.registry": ("AGENTS", "VALUES", "TEMPERATURES", "SAMPLERS"),
    "crawler.tasks": ("TASKS", "REWARDS", "OBSERVATIONS", "TERMINATIONS"),
    "experiments.study": ("STUDIES",),
}


@pytest.fixture(autouse=True)
def use_temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def v1_directory():
    """What the first release stored. Copy it before a test writes to it."""
    return Path(__file__).parent / "fixtures" / "v1"


@pytest.fixture
def isolated_plugins(tmp_path, monkeypatch):
    """Undo the imports and registrations of the plugins that a test loads."""
    registries = [gymnasium.registry] + [
        getattr(importlib.import_module(module), name)
        for module, names in REGISTRIES.items()
        for name in names
    ]
    originals = [dict(registry) for registry in registries]
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr("experiments.training.plugins._plugin_files", set())
    yield
    for registry, original in zip(registries, originals, strict=True):
        registry.clear()
        registry.update(original)
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def cli(capsys):
    """Run `crawler ...` in this process, and check its exit status."""
    from experiments.cli import main

    def run_cli(*arguments, status=0):
        try:
            actual_status = main(list(map(str, arguments)))
        except SystemExit as system_exit:
            actual_status = system_exit.code
        output = capsys.readouterr()
        assert actual_status == status, output.err
        return output

    return run_cli


@pytest.fixture
def spawn():
    """Start `crawler ...` in a subprocess."""
    processes = []

    def start_process(*arguments, **options):
        command = [sys.executable, "-P", "-m", "experiments", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen(command, **pipes, **options))
        return processes[-1]

    yield start_process
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture(scope="session")
def wait_until():
    """Poll a condition, and fail on a timeout or if `process` exits first."""

    def poll(condition, process=None, timeout=120):
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline, f"The condition was not met in {timeout} s."
            assert process is None or process.poll() is None, process.communicate()
            time.sleep(0.01)

    return poll


def skip_unless_available(is_available, requirement):
    """CI installs everything and may skip nothing; a user's machine may lack system packages."""
    if not is_available:
        assert not os.environ.get("CI"), f"CI lacks {requirement}"
        pytest.skip(f"needs {requirement}")


@pytest.fixture(scope="session")
def opengl():
    from crawler.rendering import is_rendering_available

    skip_unless_available(is_rendering_available(), "an OpenGL back end")


@pytest.fixture
def display(tmp_path, opengl):
    """The environment of a virtual screen, whose framebuffer is the file Xvfb_screen0."""
    skip_unless_available(shutil.which("Xvfb") and shutil.which("xdotool"), "Xvfb and xdotool")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "800x600x24", "-fbdir", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield os.environ | {"DISPLAY": ":" + server.stdout.readline().strip()}
        server.terminate()
