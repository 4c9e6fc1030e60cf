"""faiss's k-means as a peer: from the same start and on all the points, for the most iterations of ours.

It gives only its centres, and fills an empty cluster by splitting another. So it has a check of its own.
"""

import math
from dataclasses import replace

import numpy as np

from benchctl import Skip

from . import reference
from .data import Points
from .fit import Fit
from .tasks import MOST_ITERATIONS


class FaissFit:
    def __init__(self) -> None:
        try:
            import faiss
        except ModuleNotFoundError as error:
            if error.name != "faiss":
                raise
            raise Skip("this variant needs faiss: pip install faiss-cpu") from None
        self._faiss = faiss
        self.threads: int = faiss.omp_get_max_threads()

    def __call__(self, points: Points, initial: Points, iterations: int = MOST_ITERATIONS) -> Fit:
        # By default it would cluster a sample of 256 points for each centre.
        limits = {"min_points_per_centroid": 1, "max_points_per_centroid": -(-len(points) // len(initial))}
        model = self._faiss.Kmeans(points.shape[1], len(initial), niter=iterations, **limits)
        model.train(points, init_centroids=initial)
        objectives = np.asarray(model.obj)  # One for each iteration.
        return Fit(None, model.centroids, model.centroids, math.nan, len(objectives))

    def labelled(self, points: Points, fit: Fit) -> Fit:
        return replace(fit, labels=self._faiss.knn(points, fit.centres, 1)[1][:, 0])

    def check(self, points: Points, fit: Fit) -> None:
        """One more iteration from `fit`'s centres, unlike the last one, can be retraced."""
        fit = self.labelled(points, fit)
        reference.check_progress(fit, None)
        # It adds |x|^2 to each score, and so rounds as if every centre were that far out.
        reference.check_labels(points, fit, offset=math.sqrt(np.einsum("if,if->i", points, points).max()))
        if np.bincount(fit.labels, minlength=len(fit.centres)).all():
            following = self(points, fit.centres, iterations=1)
            reference.check_means(points, replace(fit, centres=following.centres))
