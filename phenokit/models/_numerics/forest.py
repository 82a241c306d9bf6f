"""A fitted random forest as plain arrays. scikit-learn grows the trees, which it can only pickle."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from phenokit.core.formats import Format
from phenokit.core.jit import kernel
from phenokit.models.store import Stored


@dataclass(frozen=True)
class Forest(Stored):
    """All trees' nodes, end to end. `links` holds a node's predictor (negative in a leaf) and its two children."""

    format = Format("phenokit.forest")

    roots: np.ndarray
    links: np.ndarray
    thresholds: np.ndarray
    values: np.ndarray
    importances: np.ndarray

    @classmethod
    def of(cls, forest: Any) -> Self:
        """Copy a RandomForestClassifier that was fitted to two classes."""
        trees = [estimator.tree_ for estimator in forest.estimators_]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        links = np.concatenate(
            [
                np.column_stack([tree.feature, tree.children_left + root, tree.children_right + root])
                for tree, root in zip(trees, roots, strict=True)
            ]
        )
        thresholds = np.concatenate([tree.threshold for tree in trees])
        values = np.concatenate([tree.value[:, 0, 1] for tree in trees])
        return cls(roots, links, thresholds, values, forest.feature_importances_)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return one column of probabilities per class."""
        votes = np.zeros(len(X))
        # Single precision is that at which the thresholds were chosen.
        _vote(np.ascontiguousarray(X, np.float32), self.roots, self.links, self.thresholds, self.values, votes)
        return np.c_[len(self.roots) - votes, votes] / len(self.roots)


@kernel(boundscheck=True)
def _vote(design: Any, roots: Any, links: Any, thresholds: Any, values: Any, votes: Any) -> None:
    for row in range(len(design)):
        for node in roots:
            while links[node, 0] >= 0:
                node = links[node, 1 if design[row, links[node, 0]] <= thresholds[node] else 2]
            votes[row] += values[node]
