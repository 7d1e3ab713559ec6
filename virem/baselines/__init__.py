"""Baselines: the five of the VI-REM paper, boosted trees on features, and two threshold rules."""

from virem.baselines.maml import MAML
from virem.baselines.mlps import FocalMLP, OversampledMLP
from virem.baselines.rules import PeakRule, SHRP2Triggers
from virem.baselines.svdd import DeepSVDD
from virem.baselines.trees import GBDT, FeatureTrees
from virem.baselines.tuning import GridSearchClassifier

__all__ = [
    "GBDT",
    "MAML",
    "DeepSVDD",
    "FeatureTrees",
    "FocalMLP",
    "GridSearchClassifier",
    "OversampledMLP",
    "PeakRule",
    "SHRP2Triggers",
]
