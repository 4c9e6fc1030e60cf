"""scikit-learn's Lloyd as a peer: from the same start, with the same limits on its iterations.

Its result differs in two ways. It assigns once more after its last move, and it gives an empty cluster a
far point where ours stays. So it has a check of its own.
"""

import numpy as np

from benchctl import Skip

from . import reference
from .data import Points
from .fit import Fit
from .tasks import MOST_ITERATIONS, SHIFT_TOLERANCE


class ScikitLearnFit:
    def __init__(self) -> None:
        try:
            from sklearn.cluster import KMeans
        except ModuleNotFoundError as error:
            if error.name not in ("sklearn", "sklearn.cluster"):
                raise
            raise Skip("this variant needs scikit-learn: pip install scikit-learn") from None
        self._model = KMeans(algorithm="lloyd", n_init=1, max_iter=MOST_ITERATIONS, tol=SHIFT_TOLERANCE)

    @property
    def threads(self) -> int | None:
        """Those of the last fit. scikit-learn has no public way to tell."""
        return getattr(self._model, "_n_threads", None)

    def __call__(self, points: Points, initial: Points) -> Fit:
        model = self._model.set_params(n_clusters=len(initial), init=initial).fit(points)
        centres = model.cluster_centers_
        return Fit(model.labels_, centres, centres, float(model.inertia_), int(model.n_iter_))


def check(points: Points, fit: Fit, known_inertia: tuple[float, float] | None) -> None:
    # It subtracts the points' mean first, and so rounds as if everything were that much further out.
    reference.check_labels(points, fit, offset=float(np.linalg.norm(points.mean(axis=0, dtype=np.float64))))
    reference.check_progress(fit, known_inertia)
