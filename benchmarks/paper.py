"""Reproduce Figure 2 and Tables 1, 2, 3 and 5 of the VI-REM paper within a time budget.

    VIREM_DATA=DIRECTORY python benchmarks/paper.py [--minutes 30] [--out DIRECTORY]

VIREM_DATA contains benchmarks.zip (see data/README.md). One run fits every method on one random
draw of a task, so all methods have the same number of runs. Baselines are tuned on the training
rows of each task's first run, and reuse those parameters.
"""

import argparse
import csv
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from paper_figure import reproduce_figure_2
from paper_tasks import draw_digits_task, draw_fraud_task, draw_news_task
from scipy.stats import spearmanr

from virem.baselines import GridSearchClassifier
from virem.evaluation.comparison import METHODS
from virem.evaluation.metrics import METRICS, GroundTruth, Scorer

TASKS = {"digits": draw_digits_task, "fraud": draw_fraud_task, "news": draw_news_task}
TIME_SHARES = {"digits": 0.7, "fraud": 0.1, "news": 0.2}


class TaskResults:
    """Measured and published scores of one task."""

    def __init__(self, name: str, steps: int | None) -> None:
        self.name, self.steps = name, steps
        self.published: dict[str, dict[str, list[float]]] = defaultdict(dict)
        with Path(__file__).with_name("paper_published.csv").open() as file:
            for row in csv.DictReader(file):
                if row["task"] == name:
                    scores = [float(row[metric]) for metric in METRICS]
                    self.published[row["condition"]][row["method"]] = scores
        self.grids: dict[str, dict[str, list[object]]] = {}
        self.scores: dict[tuple[str, str], list[np.ndarray]] = defaultdict(list)
        self.seconds: list[float] = []

    def run(self) -> None:
        started, run = time.monotonic(), len(self.seconds)
        task = TASKS[self.name](run)
        scorer = Scorer(GroundTruth.from_labels(task.y_test), resamples=0)
        for method in self.published["Original"]:
            name, _, latents = method.partition(" k=")
            model = METHODS[name].build_estimator(
                latents=int(latents or 2),
                grid=self.grids.get(method),
                steps=self.steps,
                random_state=run,
            )
            model.fit(task.X, task.y)
            if isinstance(model, GridSearchClassifier):
                self.grids[method] = {key: [value] for key, value in model.best_params_.items()}
            line = f"{self.name} run {run + 1}: {method:10} F1"
            for condition, X in task.tests.items():
                scores = scorer.compute_draws(model.predict_at_least(X))[0, :, 0]
                self.scores[condition, method].append(scores)
                line += f"  {condition} {scores[1]:.2f}"
            print(line, flush=True)
        self.seconds.append(time.monotonic() - started)

    def format_tables(self) -> str:
        """Return Markdown tables of mean ± standard error, with published scores in brackets."""
        run_count, lines = len(self.seconds), []
        for condition, published in self.published.items():
            lines += [f"### {self.name}, {condition}. Runs: {run_count}", ""]
            lines += ["| Method | " + " | ".join(METRICS.values()) + " |", "|---" * 5 + "|"]
            measured = np.array([self.scores[condition, method] for method in published])
            for (method, published_scores), scores in zip(published.items(), measured, strict=True):
                cells = [
                    _format_cell(*pair) for pair in zip(scores.T, published_scores, strict=True)
                ]
                lines.append(f"| {method} | " + " | ".join(cells) + " |")
            lines += [
                "",
                _format_ranking(list(published), measured.mean(axis=1), [*published.values()]),
                "",
            ]
        return "\n".join(lines)


def _format_cell(scores: np.ndarray, published: float) -> str:
    error = f" ± {scores.std(ddof=1) / len(scores) ** 0.5:.2f}" if len(scores) > 1 else ""
    return f"{scores.mean():.2f}{error} ({published:.2f})"


def _format_ranking(methods: list[str], measured: np.ndarray, published: list[list[float]]) -> str:
    parts = []
    for title, *columns in zip(METRICS.values(), measured.T, np.transpose(published), strict=True):
        rank, published_rank = (
            1 + np.sum(values > values[methods.index("paper")]) for values in columns
        )
        parts.append(f"{title} {rank} ({published_rank}), ρ = {spearmanr(*columns).statistic:.2f}")
    return f"VI-REM's rank, and the rank correlation with the paper: {'; '.join(parts)}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=30, help="each task runs at least once")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--steps", type=int, help="overrides every network's step count")
    parser.add_argument("--out", type=Path, default=Path("build/paper"))
    args = parser.parse_args()
    deadline = time.monotonic() + 60 * args.minutes
    args.out.mkdir(parents=True, exist_ok=True)

    errors = reproduce_figure_2(args.out / "figure-2.svg", seeds=5, steps=args.steps or 600)
    summaries = [
        f"{name} {np.mean(values):.2f} ± {np.std(values):.2f}" for name, values in errors.items()
    ]
    figure = f"Figure 2, RMS error of the logit in the tail, over 5 seeds: {', '.join(summaries)}."
    print(figure, flush=True)

    results = [TaskResults(name, args.steps) for name in args.tasks]
    while pending := [
        result
        for result in results
        if not result.seconds or time.monotonic() + min(result.seconds) < deadline
    ]:
        min(pending, key=lambda result: sum(result.seconds) / TIME_SHARES[result.name]).run()
        tables = "\n".join(
            [figure, "", *(result.format_tables() for result in results if result.seconds)]
        )
        (args.out / "tables.md").write_text(tables, encoding="utf-8")
    print(f"\n{tables}\nThese and Figure 2 are in {args.out}.")


if __name__ == "__main__":
    main()
