"""The evaluate stage: load a model, and refit it if its test is to be cross-validated."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from flows.config.report import ReportSettings
from flows.config.study import TrainSettings
from flows.runtime import console
from flows.study.train import fit_model
from signals.store import Store
from virem.base import compute_median_level
from virem.card import ModelCard
from virem.evaluation.cross_validation import Predictions, predict_out_of_sample
from virem.evaluation.splits import drop_folds
from virem.model import VIREM


@dataclass(frozen=True, eq=False)
class Evaluation(Predictions):
    """Predictions, with the model's directory and the settings of its report."""

    model_directory: Path
    settings: ReportSettings

    @property
    def grade(self) -> np.ndarray:
        """The median level of each tested window, given that it is a crash."""
        return compute_median_level(self.at_least)


def evaluate_model(store: Store, model_directory: Path, settings: ReportSettings) -> Evaluation:
    """Load the model, and assign each test window to it or to a refit that has not seen it."""
    model = VIREM.load(model_directory, settings.device)

    def refit(folds: list[int]) -> list[VIREM]:
        train_settings = TrainSettings(
            **ModelCard.from_model(model).settings | {"device": settings.device}
        )
        refits = []
        with console.show_progress("Cross-validating", len(folds)) as advance:
            for fold in folds:
                refits.append(fit_model(drop_folds(store, [fold]), train_settings))
                advance(1)
        return refits

    predictions = predict_out_of_sample(store, model, settings.cross_validate, refit)
    return Evaluation(**vars(predictions), model_directory=model_directory, settings=settings)
