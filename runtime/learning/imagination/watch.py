"""The discriminator that starts and ends learning: does the healthy body's model still explain this life?

Its evidence is the recent mean and size of that model's errors. Its score is their distance from what healthy
runs gave, and 1 is its threshold.
"""

from collections.abc import Mapping

import numpy as np

from runtime.core.arrays import F32, F64, Array

MEMORY_S = 0.5
OUTLIER = 4.0  # An error counts for no more than this many standard deviations.
SHRINKAGE = 0.3
# Over the highest score of healthy runs, and more where those were short. A model that saw no pushes is
# surprised by any sharper change of command than it has met.
MARGIN, UNPUSHED_MARGIN = 1.35, 2.5


def _evidence(errors: F32, fitted: Mapping[str, Array]) -> F64:
    scaled = np.clip((errors - fitted["error_mean"]) / fitted["error_spread"], -OUTLIER, OUTLIER)
    return np.hstack([scaled, np.abs(scaled)]).astype(float) - fitted["evidence_mean"]


class Watch:
    def __init__(self, fitted: Mapping[str, Array], rate_hz: float) -> None:
        self._fitted, self._share = fitted, min(0.25, 1 / (MEMORY_S * rate_hz))
        self.level = np.zeros(2 * len(fitted["error_mean"]))

    def levels(self, errors: F32) -> F64:
        """The filtered evidence after each of these steps."""
        levels = _evidence(errors, self._fitted)
        for row in levels:
            self.level = row[:] = self.level + self._share * (row - self.level)
        return levels

    def scores(self, errors: F32) -> F64:
        scores: F64 = np.linalg.norm(self.levels(errors) @ self._fitted["whitening"], axis=1)
        return scores


def calibrate(errors: F32, rate_hz: float, pushed: bool) -> dict[str, Array]:
    """From the errors of healthy runs that the model was not fitted to."""
    # A simulator with no noise must not make every rounding error a fault.
    fitted: dict[str, Array] = {"error_mean": errors.mean(axis=0), "error_spread": errors.std(axis=0) + 0.02}
    fitted["evidence_mean"] = _evidence(errors, {**fitted, "evidence_mean": np.zeros(1)}).mean(axis=0)
    levels = Watch(fitted, rate_hz).levels(errors)
    covariance = levels.T @ levels / len(levels)
    covariance += np.diag(SHRINKAGE * np.diag(covariance) + 0.05**2)
    whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
    highest = max(np.linalg.norm(levels @ whitening, axis=1).max(), len(covariance) ** 0.5)
    margin = (MARGIN if pushed else UNPUSHED_MARGIN) + 200 / len(levels)
    return {**fitted, "whitening": whitening / (highest * margin)}
