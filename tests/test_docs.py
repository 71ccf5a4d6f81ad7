import pkgutil
import re
import shlex
from pathlib import Path

import pytest

from experiments.training.settings_reference import format_settings_page

ROOT = Path(__file__).parents[1]
CODE_BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.DOTALL | re.MULTILINE)


def read_page(path):
    return (ROOT / path).read_text("utf-8")


@pytest.mark.parametrize(
    "page",
    [
        "docs/tutorial.md",
        "docs/environments.md",
        "docs/velocity.md",
        "docs/extending.md",
        "tests/fixtures/v1/docs/tutorial.md",
        "tests/fixtures/v1/docs/world.md",
    ],
)
def test_code_blocks_run_as_written(page, cli, opengl, isolated_plugins):
    blocks, namespace = CODE_BLOCK.findall(read_page(page)), {}
    assert blocks
    for language, filename, text in blocks:
        if filename:
            Path(filename).write_text(text)
        elif language == "python":
            exec(text, namespace)
        elif language == "sh":
            for program, *arguments in map(shlex.split, text.splitlines()):
                assert program == "crawler"
                cli(*arguments)


def test_extension_examples_have_at_most_40_lines():
    blocks = CODE_BLOCK.findall(read_page("docs/extending.md"))
    line_counts = {filename: text.count("\n") for _, filename, text in blocks if filename}
    assert max(line_counts[f"my_{kind}.py"] for kind in ("agent", "task", "study")) <= 40


def test_settings_page_is_up_to_date():
    assert read_page("docs/settings.md") == format_settings_page() + "\n"


def test_names_in_the_equation_table_exist():
    table = read_page("docs/methods.md").split("## From equations")[1].split("\n## ")[0]
    names = re.findall(r"`(\w+\.[\w.]+)`", table)
    assert len(names) > 15
    for name in names:
        assert callable(pkgutil.resolve_name(f"learning.{name.removeprefix('learning.')}"))


def test_names_in_the_api_reference_exist():
    names = re.findall(r"`((?:crawler|learning|experiments)\.[\w.]+)", read_page("docs/api.md"))
    assert len(names) > 30
    for name in names:
        assert pkgutil.resolve_name(name) is not None


def test_links_resolve():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        text = CODE_BLOCK.sub("", page.read_text("utf-8"))
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            path = page.parent / (target or page.name)
            assert path.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.+)", path.read_text("utf-8").lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", line).replace(" ", "-") for line in headings]
                assert anchor in anchors, f"{page.name}: {target}#{anchor}"
