"""VI-REM as a scikit-learn estimator."""

import math
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from signals.context import CHANNEL_AXES
from signals.errors import InputError
from signals.windows import SHAPE
from virem.base import Examples, OrdinalClassifier, require_windows
from virem.device import resolve_device, use_deterministic_algorithms
from virem.encoder.interface import Encoder
from virem.encoder.kinematic import MEMBER_COUNT, KinematicEncoder
from virem.encoder.legacy import LegacyEncoder
from virem.encoder.novelty import Envelope, reject_gravity
from virem.encoder.pretraining import Pretraining, choose_pretraining, load_pretrained
from virem.encoder.tabular import TabularEncoder
from virem.migrations import MIGRATIONS
from virem.model_file import load_tensors, read_model, write_model
from virem.nn.elbo import calibrate_head, compute_level_rates, maximize_elbo
from virem.nn.heads import TwoScoreHead
from virem.nn.layers import apply_in_chunks, seed_initialization
from virem.nn.training import TrainingSet
from virem.nn.variational import Variational
from virem.paths import MODEL_FILE, resolve_model_directory
from virem.presets import Preset, resolve_preset

REFIT_FOLD_COUNT = 3
INHERITED_CARD_FIELDS = ("crashes_seen", "near_crash_threshold")


class VIREM(OrdinalClassifier):
    """The ordinal VI-REM: an encoder, an extreme prior and a monotone additive head.

    X is windows of shape (n, 51, 3) in g, or model inputs of shape (n, 51, 15), which add the
    context. With the MLP encoder it may be any (n, d) table.

    Args:
        preset: str, default "default". Or "paper", or an ablation: "paper-v1" to "paper-v3".
        encoder: "kinematic" for windows, or "mlp" for any table. None, the default, takes the
            preset's.
        latents: int, default 2. The kinematic encoder has two: evidence of a crash, and severity.
        levels: int, the number of levels of crash. None, the default, takes the largest label.
        steps: int, the length of each descent. None, the default, suits it to the data.
        device: "cpu", "cuda", or "auto", the default, for a GPU when there is one.
        random_state: int or None, default None.
        pretraining: The kinematic encoder's starting weights: "real" for the starter's,
            "simulated", or None for random ones. "auto", the default, takes "real" unless the
            starter was trained on some of the events.

    Attributes:
        axes_: Which axes the training windows had. Others are ignored.
        pretraining_: The starting weights that were used.
        held_out_: (n,) P(crash) of each training row, from networks that did not see its group.
            Likewise `held_out_near_crash_`. Neither is saved.
        card_: JSON that is saved with the model. See `virem.card`.
    """

    def __init__(
        self,
        preset: str = "default",
        encoder: str | None = None,
        latents: int = 2,
        levels: int | None = None,
        steps: int | None = None,
        device: str = "auto",
        random_state: int | None = None,
        pretraining: Pretraining | Literal["auto"] | None = "auto",
    ) -> None:
        self.preset = preset
        self.encoder = encoder
        self.latents = latents
        self.levels = levels
        self.steps = steps
        self.device = device
        self.random_state = random_state
        self.pretraining = pretraining

    def predict_outcomes(self, X: ArrayLike) -> np.ndarray:
        """Return (n, levels + 2): `predict_at_least`, then P(near-crash) and P(artefact)."""
        return self._predict_outcomes(self._to_tensor(X)).numpy(force=True)

    def predict_near_crash(self, X: ArrayLike) -> np.ndarray:
        """Return the (n,) probabilities of a near-crash. Only the kinematic encoder gives any."""
        return self.predict_outcomes(X)[:, -2]

    def predict_artefact(self, X: ArrayLike) -> np.ndarray:
        """Return the (n,) probabilities of a sensor artefact, likewise."""
        return self.predict_outcomes(X)[:, -1]

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the (n, latents) means of q(z|x), whether or not a window passes the gate."""
        rows = self._to_tensor(X)
        return apply_in_chunks(
            lambda x: self.network_.compute_posterior(self.encoder_(x))[0], rows
        ).numpy(force=True)

    def screen(self, X: ArrayLike) -> np.ndarray:
        """Return an (n,) mask of the rows that pass the gate. The rest get a small constant."""
        return self.encoder_.apply_gate(self._to_tensor(X)).numpy(force=True)

    def is_unfamiliar(self, X: ArrayLike) -> np.ndarray:
        """Return an (n,) mask of windows rougher or smoother than nearly all in training."""
        rows = self._to_tensor(X)
        require_windows(rows, "Only windows have a texture to compare.")
        return self.envelope_(rows[..., :3]).numpy(force=True)

    def prior_density(self, z: ArrayLike) -> np.ndarray:
        """Return the fitted prior's density of each latent, for z of shape (m, latents)."""
        return self.network_.prior(self._to_latents(z)).exp().numpy(force=True)

    def latent_effects(self, z: ArrayLike, score: str = "crash") -> np.ndarray:
        """Return each f_j(z_j) in `score`, one of `scores_`, for z of shape (m, latents)."""
        if score not in self.scores_:
            raise InputError(f"score must be one of {', '.join(self.scores_)}, got {score!r}.")
        head: Any = self.network_.head if score == "crash" else self.network_.head.severity
        return head.effects(self._to_latents(z)).numpy(force=True)

    def describe_method(self) -> list[str]:
        """Return paragraphs that describe this model, for a report's methods section."""
        return [self._resolve_preset().describe(self.latents), self.encoder_.description]

    def at_least_on_device(self, X: Tensor) -> Tensor:
        """Return `predict_at_least` for a tensor that is on `device_`, and leave it there."""
        return self._predict_outcomes(self._select_known_channels(X))[:, :-2]

    @property
    def uses_context(self) -> bool:  # type: ignore[override]
        return self._resolve_preset().encoder == "kinematic"

    @property
    def scores_(self) -> tuple[str, ...]:
        return ("crash", "severity") if isinstance(self.network_.head, TwoScoreHead) else ("crash",)

    @property
    def trained_faults_(self) -> tuple[str, ...]:
        return self.encoder_.trained_faults

    @cached_property
    def held_out_(self) -> np.ndarray:
        """An encoder that is not cross-fitted in training is refitted for this, on first use."""
        examples, scores = self._examples, np.zeros(len(self._examples))
        folds = examples.assign_folds(REFIT_FOLD_COUNT, self._seed)
        for fold in np.unique(folds):
            rest = examples[folds != fold]
            refit = clone(self).set_params(levels=self.levels_, random_state=self._seed)
            refit.fit(rest.X, rest.y, rest.groups, rest.weight, rest.graded)
            scores[folds == fold] = refit.predict_at_least(examples.X[folds == fold])[:, 0]
        return scores

    def save(self, folder: str | Path) -> None:
        """Write the model into the directory `folder`, which is created if need be."""
        check_is_fitted(self)
        seed = self.random_state if isinstance(self.random_state, int) else None
        settings = self.get_params() | {"random_state": seed}
        del settings["device"]
        metadata = {
            "levels": self.levels_,
            "shape": self.input_shape_,
            "axes": self.axes_,
            "legacy": isinstance(self.encoder_, LegacyEncoder),
            "pretraining": self.pretraining_,
            "settings": settings,
            "card": self.card_,
        }
        write_model(
            Path(folder, MODEL_FILE), self._get_modules().state_dict(), metadata, MIGRATIONS
        )

    @classmethod
    def load(cls, folder: str | Path, device: str = "auto") -> Self:
        """Load the model in the directory `folder`, or the shipped one if that is "starter"."""
        tensors, metadata = read_model(resolve_model_directory(folder) / MODEL_FILE, MIGRATIONS)
        model = cls(**metadata["settings"], device=device)
        model._set_shapes(tuple(metadata["shape"]), metadata["levels"])
        model.axes_, model.card_ = tuple(metadata["axes"]), metadata["card"]
        model.pretraining_ = metadata["pretraining"]
        model._build(seed=0, legacy=metadata["legacy"])
        load_tensors(model._get_modules(), tensors, model.device_)
        return model

    def _fit(self, examples: Examples) -> None:
        preset = self._resolve_preset()
        seed = check_random_state(self.random_state).randint(2**31)
        self._build(seed)
        self.card_: dict[str, Any] = {}
        self.pretraining_: Pretraining | None = None
        if preset.encoder == "kinematic":
            require_windows(examples.X, 'For a table, use VIREM(encoder="mlp").')
            reject_gravity(examples.X)
            self._load_pretraining(examples)
        with use_deterministic_algorithms(self.device):
            self._train(examples, preset, seed)

    def _load_pretraining(self, examples: Examples) -> None:
        if self.pretraining not in ("auto", "real", "simulated", None):
            raise InputError(
                f"pretraining must be auto, real, simulated or None, got {self.pretraining!r}."
            )
        events = examples.X[(examples.y > 0) | examples.near_crash]
        pretraining = choose_pretraining(events) if self.pretraining == "auto" else self.pretraining
        if pretraining:
            tensors, card = load_pretrained(pretraining)
            load_tensors(self.encoder_, tensors, self.device_)
            self.card_ = {name: card[name] for name in INHERITED_CARD_FIELDS}
        self.pretraining_ = pretraining

    def _train(self, examples: Examples, preset: Preset, seed: int) -> None:
        rng = torch.Generator(self.device_).manual_seed(seed)
        fold_count = MEMBER_COUNT if preset.encoder == "kinematic" else REFIT_FOLD_COUNT
        rows = TrainingSet.from_examples(examples, fold_count, seed, self.device_)
        self.axes_: tuple[bool, ...] = ()
        if self.input_shape_ == SHAPE:
            self.axes_ = tuple(bool(rows.x[..., axis].any()) for axis in range(3))
            self.envelope_.fit(rows)
        beta = float(np.clip(1 / compute_level_rates(rows, 1).item() - 1, *preset.beta_range))

        fitted = self.encoder_.fit(rows, self.network_, self.steps, rng)
        self.network_.head.initialize_intercepts(
            compute_level_rates(fitted.elbo.rows, self.levels_)
        )
        maximize_elbo(self.network_, fitted.elbo, beta, rng)
        if preset.calibrated:
            calibrate_head(self.network_, fitted.calibration, rng)
        self.encoder_.constrain(self.network_)
        self._get_modules().requires_grad_(False)

        self.__dict__.pop("held_out_", None)
        if fitted.predict_held_out:
            outcomes = fitted.predict_held_out(self._apply_head).numpy(force=True)
            self.held_out_, self.held_out_near_crash_ = outcomes[:, 0], outcomes[:, -2]
        else:
            self._examples, self._seed = examples, seed
            self.held_out_near_crash_ = np.zeros(len(examples))

    def _resolve_preset(self) -> Preset:
        if self.steps is not None and self.steps < 1:
            raise InputError(f"steps must be at least 1, got {self.steps}.")
        return resolve_preset(self.preset, self.encoder, self.latents)

    def _build(self, seed: int, legacy: bool = False) -> None:
        preset = self._resolve_preset()
        with seed_initialization(seed):
            self.encoder_: Encoder
            if preset.encoder == "mlp":
                self.encoder_ = TabularEncoder(math.prod(self.input_shape_), preset.calibrated)
            else:
                self.encoder_ = LegacyEncoder() if legacy else KinematicEncoder()
            self.network_ = Variational(
                self.encoder_.build_inference_network(self.latents),
                preset.build_prior(self.latents),
                preset.build_head(self.latents, self.levels_),
                self.latents,
                self.encoder_.quadrature_points,
            )
        self.envelope_ = Envelope()
        self.device_ = resolve_device(self.device)
        self._get_modules().to(self.device_)

    def _get_modules(self) -> nn.Module:
        modules = {"encoder": self.encoder_, "network": self.network_, "envelope": self.envelope_}
        return nn.ModuleDict(modules)

    def _at_least(self, X: np.ndarray) -> np.ndarray:
        if X.shape[1:] == SHAPE and isinstance(self.encoder_, KinematicEncoder):
            reject_gravity(X)
        return self.at_least_on_device(torch.as_tensor(X, device=self.device_)).numpy(force=True)

    def _predict_outcomes(self, X: Tensor) -> Tensor:
        if not len(X):
            return X.new_zeros(0, self.levels_ + 2, dtype=torch.float64)
        return self.encoder_.predict(X, self._apply_head)

    def _apply_head(self, encoded: Tensor) -> Tensor:
        return self.network_(encoded).exp()

    def _to_tensor(self, X: ArrayLike) -> Tensor:
        return self._select_known_channels(
            torch.as_tensor(self._check_input(X), device=self.device_)
        )

    def _select_known_channels(self, X: Tensor) -> Tensor:
        """Drop the context if the encoder has no use for it, and zero the axes not trained on."""
        if self.input_shape_ == SHAPE and not isinstance(self.encoder_, KinematicEncoder):
            X = X[..., :3]
        if all(self.axes_):
            return X
        return X * X.new_tensor([*self.axes_, True])[CHANNEL_AXES[: X.shape[2]]]

    def _to_latents(self, z: ArrayLike) -> Tensor:
        return torch.tensor(np.asarray(z), dtype=torch.float32, device=self.device_)
