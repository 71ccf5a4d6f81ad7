import re
from pathlib import Path

from experiments.study import Claim, Findings
from experiments.study.definition import TILING_PAPER
from experiments.study.publish import BLOCK_PATTERN, create_blocks, replace_blocks
from experiments.study.registry import BUILT_IN_STUDIES


def test_blocks_are_replaced_and_other_text_is_kept():
    claims = [Claim("Ours.", "1", "supported"), Claim("Theirs.", "2", "no gain", TILING_PAPER)]
    findings = dict.fromkeys(BUILT_IN_STUDIES, Findings())
    findings["sweeps"] = Findings(claims, [[["a", "b"], [r"\1", "2"]]])
    names = "papers", "sweeps claims", "sweeps 0", "race 0"
    page = "Prose.\n".join(f"<!-- generated: {name} -->\nold\n<!-- end -->\n" for name in names)
    updated = replace_blocks(page, create_blocks(findings))
    papers, own, table, other = updated.split("Prose.")
    assert "| Theirs. | 2 | no gain | [sweeps](#sweeps) |" in papers and "Ours" not in papers
    assert "| Ours. | 1 | supported |" in own and "Theirs" not in own
    assert "| a | b |\n| - | - |\n| \\1 | 2 |" in table and "old" in other
    assert replace_blocks(updated, create_blocks(findings)) == updated


def test_every_table_of_the_results_page_is_generated():
    page = (Path(__file__).parents[3] / "docs/results.md").read_text("utf-8")
    assert not re.search(r"^\|", BLOCK_PATTERN.sub("", page), re.MULTILINE)
