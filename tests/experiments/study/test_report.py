import base64
import re
from pathlib import Path

import numpy as np
import pytest
from matplotlib import font_manager

from experiments.analysis import fonts, plots
from experiments.analysis.learning_curves import COLUMNS, plot_learning_curves
from experiments.study import Claim, Findings, Study, Trial, Tuned
from experiments.study.results import describe_verdicts
from experiments.study.runner import run_studies
from experiments.study.sweep import sweep

pytestmark = pytest.mark.usefixtures("inline_workers")


@pytest.fixture
def install_fonts(monkeypatch):
    """Replace the system's fonts with some of those that matplotlib includes."""

    def install(*families):
        paths = [str(font_manager.findfont(family)) for family in families]
        monkeypatch.setattr(font_manager, "findSystemFonts", lambda: paths)
        fonts.find_fallback_fonts.cache_clear()

    yield install
    fonts.find_fallback_fonts.cache_clear()


def create_figure_with_label(label):
    figure, (axes,) = plots.create_figure()
    plots.plot_scores(axes, {label: [1.0]}, "score")
    return figure


def test_answer_has_a_sentence_for_each_verdict():
    verdicts = {"a": "supported", "b": "inconclusive", "c": "supported", "d": "contradicted"}
    answer = describe_verdicts({name: Claim("", "", verdict) for name, verdict in verdicts.items()})
    assert answer == (
        "The runs show that a, and that c. The runs contradict the claim that d. "
        "The runs leave open whether b."
    )


def test_short_run_has_no_blank_panel_and_leads_with_its_answer():
    study = sweep({"discount": [0.5]}, env="MovingGoalMaze-v0", agent="tabular-q", decisions=10)
    all_findings = []

    def analyze(results):
        all_findings.append(study.analyze(results))
        return all_findings[0]

    run_studies([study._replace(analyze=analyze)], "out", seeds=1)
    assert [axes.get_title("left") for axes in all_findings[0].figures["sweep"].axes] == [
        "Evaluation"
    ]
    page = Path("out/report.html").read_text("utf-8")
    texts = [
        "Hajime Kimura",
        "<dt>Tile",
        "<dt>Sweep",
        "<h2",
        "The best mean return",
        "<img",
        "omitted",
    ]
    assert list(map(page.index, texts)) == sorted(map(page.index, texts))


@pytest.mark.parametrize(("row_count", "expected_panel_count"), [(0, 0), (1, 1)])
def test_learning_curves_omit_panels_with_no_data(row_count, expected_panel_count):
    metrics = dict.fromkeys(COLUMNS, np.full(row_count, 1000.0))
    metrics["mean_return"] = np.full(row_count, np.nan)
    figure = plot_learning_curves([("run", metrics, False)])
    assert len(figure.axes) == expected_panel_count and bool(figure.texts) == (row_count == 0)


def test_ticks_of_many_long_labels_and_close_values_are_separate(assert_ticks_are_separate):
    figure, (curve_axes, score_axes) = plots.create_figure(2)
    plots.plot_band(curve_axes, [1000, 2000], [[0, 1]], "run", 0)
    plots.label_axes(curve_axes, "decisions", "speed")
    label = "learning_rate 0.25, start_temperature 0.02, levels {}"
    scores = {label.format(index): [-1355.5 - index / 100] for index in range(20)}
    plots.plot_scores(score_axes, scores, "return")
    assert_ticks_are_separate(figure)


def test_installed_font_supplies_missing_characters(install_fonts):
    install_fonts("STIXGeneral")
    figure = create_figure_with_label("の")
    with fonts.use_fallback_fonts(figure) as missing_characters:
        assert missing_characters == ""
    assert figure.axes[0].get_yticklabels()[0].get_fontfamily()[-1] == "STIXGeneral"


def test_label_with_no_installed_font_stays_text_in_the_page(install_fonts, caplog):
    install_fonts()
    findings = Findings(figures={"scores": create_figure_with_label("歩行")})
    trial = Trial(lambda seed: {"score": 0})
    run_studies([Study("toy", "?", lambda quick: {"a": trial}, lambda _: findings)], "out", seeds=1)
    (image,) = re.findall(r'svg\+xml;base64,(.+?)"', Path("out/report.html").read_text("utf-8"))
    assert "歩行</text>" in base64.b64decode(image).decode() and "No installed font" in caplog.text


def test_quick_run_uses_the_first_candidate_without_tuning(read_summary, list_data_files):
    tuned = Tuned(Trial(lambda seed, level: {"score": level}), [{"level": 1}, {"level": 2}])
    study = Study("toy", "?", lambda quick: {"a": tuned}, lambda results: Findings())
    run_studies([study], "out", seeds=1, quick=True)
    assert read_summary("out")["a"]["iqm"] == "1" and len(list_data_files("out")) == 1
