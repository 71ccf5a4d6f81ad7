import shutil
from pathlib import Path

import numpy as np
import pytest

from experiments.analysis.learning_curves import plot_learning_curves, read_metrics

METRICS = (
    "decisions,sim_seconds,mean_reward,speed,temperature,mean_return\n"
    "1000,50.5,0.01,0.2,0.02,nan\n"
    "2000,99.5,0.02,0.4,0.02,3.5\n"
)


@pytest.mark.parametrize(
    "text",
    [
        METRICS,
        "\ufeff" + METRICS.replace("\n", "\r\n") + ",,,,,\r\n",
        METRICS.replace("nan", "").replace(",", ", "),
        METRICS.replace("1000", '"1000"').replace("2000", "2.00E+03"),
        "\n".join(METRICS.splitlines()[index] for index in (0, 2, 1)),
    ],
)
def test_resaved_metrics_give_the_same_values(text):
    Path("metrics.csv").write_bytes(text.encode())
    metrics = read_metrics(Path("metrics.csv"))
    assert metrics["decisions"].tolist() == [1000, 2000]
    assert metrics["speed"].tolist() == [0.2, 0.4]
    np.testing.assert_array_equal(metrics["mean_return"], [np.nan, 3.5])


@pytest.mark.parametrize(
    ("content", "expected_cause"),
    [
        (METRICS.encode("utf-16"), "not UTF-8"),
        (METRICS.replace(",", ";").replace(".", ",").encode(), "semicolons"),
        (METRICS.replace(",", "\t").encode(), "tabs"),
        (b"My run\n" + METRICS.encode(), "'My run'"),
        (METRICS.replace("0.4", '"0,4"').encode(), "line 3 has '0,4' as speed"),
        (METRICS.replace("1000", "1.000").encode(), "line 2 has '1.000' as decisions"),
        (METRICS.replace(",3.5", "").encode(), "line 3 has 5 fields, not 6"),
        (b"", "empty"),
    ],
)
def test_plot_names_the_file_and_the_cause(cli, content, expected_cause):
    Path("run").mkdir()
    Path("run/config.toml").write_text('agent = "sarsa"\n')
    Path("run/metrics.csv").write_bytes(content)
    message = cli("plot", "run", status=2).err
    assert str(Path("run/metrics.csv")) in message and expected_cause in message


def test_curves_show_speed_on_robots_and_return_elsewhere():
    Path("metrics.csv").write_text(METRICS)
    metrics = read_metrics(Path("metrics.csv"))
    robot_figure = plot_learning_curves([("_$x$", metrics, True)])
    assert robot_figure.axes[1].lines[0].get_xydata().tolist() == [[50.5, 0.2], [99.5, 0.4]]
    assert robot_figure.axes[0].get_legend().texts[0].get_text() == r" _\$x\$"
    other_figure = plot_learning_curves([("run", metrics, False)])
    assert other_figure.axes[0].lines[0].get_xydata().tolist() == [[2000, 3.5]]


def test_plot_reads_a_format_1_run_and_replaces_no_file(cli, v1_directory):
    shutil.copytree(min((v1_directory / "runs").iterdir()), "run")
    Path("curves-1.png").write_text("mine")
    cli("plot", "run")
    assert Path("curves-2.png").read_bytes().startswith(b"\x89PNG")
    cli("plot", "run", "--out", "curves-1.png", status=2)
    assert Path("curves-1.png").read_text() == "mine"
