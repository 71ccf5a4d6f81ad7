"""`crawler export`."""

from pathlib import Path

from experiments.cli.arguments import Plugins, Snapshot, Switch, refuse_existing
from experiments.training.export import export_policy
from experiments.training.run import Run
from learning.files import open_atomic


def run_command(
    directory: Path,
    /,
    out: Path,
    overwrite: Switch = False,
    snapshot: Snapshot = None,
    plugin: Plugins = (),
) -> None:
    """Write a run's deterministic policy as one ONNX file.

    Args:
        directory: The run directory.
        out: The file, ending in .onnx.
        overwrite: Replace the file if it exists.
    """
    if out.suffix.lower() != ".onnx":
        raise ValueError(f"Expected a file name that ends in .onnx but got {out.name!r}.")
    refuse_existing(out, overwrite)
    run = Run.open(directory, snapshot)
    model = export_policy(run.agent, run.env)
    out.parent.mkdir(parents=True, exist_ok=True)
    with open_atomic(out) as file:
        file.write(model.SerializeToString())
    inputs, outputs = (
        ", ".join(
            f"{value.name} ({value.type.tensor_type.shape.dim[1].dim_value})" for value in row
        )
        for row in (model.graph.input, model.graph.output)
    )
    print(f"Wrote {out}\nInputs: {inputs}\nOutputs: {outputs}")
