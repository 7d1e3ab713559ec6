"""Schema of a comparison's metrics.json, and queries on it."""

from typing import TypedDict

from reports.core.formatting import format_level_or_worse
from virem.evaluation.bootstrap import Estimate
from virem.evaluation.comparison import MethodResult
from virem.evaluation.metrics import Condition


class ComparedData(TypedDict):
    simulated: bool
    continuous: bool
    grouped_by: str
    label_origin: str
    crashes: int


class ComparedTest(TypedDict):
    folds: list[list[int]]
    """The test folds of each fit."""
    groups: int
    windows: int
    crashes: int
    crashes_without_peak: int
    events: list[int]
    """Crash count for each level or worse."""
    noise_g: float


class ComparedRun(TypedDict):
    seed: int
    steps: int | None
    device: str


class Comparison(TypedDict):
    version: int
    data: ComparedData
    test: ComparedTest
    run: ComparedRun
    methods: list[MethodResult]
    """Differences are relative to the first."""


def list_level_names(results: Comparison) -> list[str]:
    longest = max((method["scores"]["clean"] for method in results["methods"]), key=len)
    return [format_level_or_worse(level["level"]) for level in longest]


def rank_pr_aucs(
    results: Comparison, condition: Condition, level: int
) -> list[tuple[MethodResult, Estimate]]:
    """Return (method, PR-AUC) for the methods measured at index `level`, best first."""
    return [
        (method, estimate)
        for method in rank_methods(results, condition, level)
        if (estimate := method["scores"][condition][level]["pr_auc"])
    ]


def rank_methods(results: Comparison, condition: Condition, level: int) -> list[MethodResult]:
    """Return the methods that predict index `level`, by decreasing PR-AUC."""

    def get_pr_auc(method: MethodResult) -> float:
        estimate = method["scores"][condition][level]["pr_auc"]
        return estimate["value"] if estimate else 0

    methods = [method for method in results["methods"] if level < len(method["scores"][condition])]
    return sorted(methods, key=get_pr_auc, reverse=True)
