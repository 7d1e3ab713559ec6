"""The `compare` command."""

from typing import Annotated

from typer import Option

from flows.cli import options
from flows.runtime import console

Methods = Annotated[
    list[str] | None,
    Option(
        "--method",
        metavar="NAME",
        help="Comma-separated methods to run: virem, paper, paper-v1, paper-v2, "
        "paper-v3, s-mlp, f-mlp, maml, d-svdd, gbdt, trees, gamma-nn, shapelets, peak-g, "
        "triggers. Differences are relative to the first. Default: all.",
    ),
]


def compare(
    store_file: options.StoreFile,
    out: options.OutputDirectory,
    methods: Methods = None,
    config_file: options.ConfigFile = None,
    device: options.Device = None,
    seed: options.Seed = None,
    shareable: options.Shareable = None,
) -> None:
    """Train VI-REM and other methods on the same splits, and compare their scores."""
    from flows.config import load_config
    from flows.runtime.outputs import get_manifest_key, stage_outputs
    from signals.store import Store

    config = load_config(
        config_file, train={"device": device, "seed": seed}, report={"shareable": shareable}
    )
    names = " ".join(methods or []).replace(",", " ").lower().split()
    with stage_outputs(
        out, get_manifest_key("compare", config.report.shareable)
    ) as staging_directory:
        store = Store.read(store_file)
        from flows.study.compare import compare_methods
        from reports.comparison import build_terminal_summary

        results = compare_methods(store, names, staging_directory, config)
    conclusion, header, rows = build_terminal_summary(results)
    console.print_table(header, rows)
    console.print_line(conclusion)
    console.print_line(f"Report: {out / 'report.html'}")
