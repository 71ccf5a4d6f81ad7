"""Fill the generated blocks of a Markdown page from study directories, and copy its figures.

    python -m experiments.study.publish docs/results.md studies/all

A block runs from `<!-- generated: STUDY PART -->` to `<!-- end -->`. PART is `setup`, `claims`,
`tuning`, or the index of one of the study's tables. `<!-- generated: papers -->` lists the papers'
claims of all studies.
"""

import importlib
import re
import sys
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

from experiments.analysis.tables import Table, format_markdown_table
from experiments.benchmarks import BENCHMARK_MODULES
from experiments.study.definition import PAPERS, Findings, Study
from experiments.study.directory import FIGURE_DIRECTORY, StudyDirectory
from experiments.study.registry import BUILT_IN_STUDIES, load_studies
from experiments.study.report import create_tuning_table

BLOCK_PATTERN = re.compile(r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)
LINE_LENGTH = 100


def publish_results(page: Path, directories: Sequence[Path]) -> None:
    """Rewrite the blocks of `page` that these directories have results for."""
    text = page.read_text("utf-8")
    findings, blocks = {}, {}
    for directory in map(StudyDirectory, directories):
        plan = directory.read_plan()
        if plan.quick:
            raise ValueError(f"{directory.path} holds a --quick run, which has no results.")
        for name, conditions in plan.studies.items():
            findings[name] = _load_study(name).analyze(directory.read_results(plan, name))
            blocks[f"{name} tuning"] = _format_table(create_tuning_table(conditions))
        for figure in (name for name in plan.figures if f"(images/{name})" in text):
            (directory.path / FIGURE_DIRECTORY / figure).copy_into(page.parent / "images")
    page.write_text(replace_blocks(text, blocks | create_blocks(findings)), "utf-8")


def create_blocks(findings: Mapping[str, Findings]) -> dict[str, str]:
    """Return the Markdown of each block, from the findings by study name."""
    blocks = {}
    for name, item in findings.items():
        own_claims = [claim[:3] for claim in item.claims if claim.source not in PAPERS]
        blocks[f"{name} setup"] = textwrap.fill(item.setup, LINE_LENGTH)
        blocks[f"{name} claims"] = _format_table([("claim", "measurement", "verdict"), *own_claims])
        blocks |= {f"{name} {i}": _format_table(table) for i, table in enumerate(item.tables)}
    if findings.keys() >= set(BUILT_IN_STUDIES):
        blocks["papers"] = "\n\n".join(_format_paper_claims(paper, findings) for paper in PAPERS)
    return blocks


def replace_blocks(text: str, blocks: Mapping[str, str]) -> str:
    """Return `text` with new content in each block that `blocks` names."""

    def replace_block(match: re.Match[str]) -> str:
        opening, name, closing = match.groups()
        return f"{opening}\n{blocks[name]}\n\n{closing}" if name in blocks else match.group()

    return BLOCK_PATTERN.sub(replace_block, text)


def _format_paper_claims(paper: str, findings: Mapping[str, Findings]) -> str:
    rows = [
        (*claim[:3], f"[{name}](#{name})")
        for name, item in findings.items()
        for claim in item.claims
        if claim.source == paper
    ]
    return _format_table([(f"the {paper}", "measurement", "verdict", "study"), *rows])


def _format_table(table: Table) -> str:
    """Return a table without its empty columns, and unpadded, so that its diffs stay small."""
    columns = [column for column in zip(*table, strict=True) if any(column[1:])]
    return format_markdown_table(list(zip(*columns, strict=True)), aligned=False) if columns else ""


def _load_study(name: str) -> Study:
    if name in BENCHMARK_MODULES:
        return importlib.import_module(BENCHMARK_MODULES[name]).STUDY
    return load_studies()[name]


if __name__ == "__main__":
    publish_results(Path(sys.argv[1]), list(map(Path, sys.argv[2:])))
