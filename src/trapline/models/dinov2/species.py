"""The linear classifier that names what a crop holds."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

_INVERSE_PENALTY = 5.0
_NEVER = -20.0
_FOLDS = 5


def fit_species(descriptions: np.ndarray, labels: np.ndarray, outputs: int) -> tuple[np.ndarray, np.ndarray]:
    """Weights and biases for `outputs` logits. A label with no example is never given."""
    weights, biases = np.zeros((outputs, descriptions.shape[1])), np.full(outputs, _NEVER)
    seen, counts = np.unique(labels, return_counts=True)
    biases[seen] = 0
    if len(seen) < 2:
        return weights, biases
    mean, scale = descriptions.mean(axis=0), (descriptions.std(axis=0) + 1e-6) * np.sqrt(descriptions.shape[1])
    # A new camera has its own mix of species, so the training mix is mostly evened out.
    balance = dict(zip(seen, (counts.mean() / counts) ** 0.75, strict=True))
    penalty = _INVERSE_PENALTY * max(1, 1000 / len(labels))
    model = LogisticRegression(C=penalty, class_weight=balance, max_iter=300).fit((descriptions - mean) / scale, labels)
    rows = seen if len(seen) > 2 else seen[1:]  # With two labels, scikit-learn gives the second one's logit alone.
    weights[rows] = model.coef_ / scale
    biases[rows] = model.intercept_ - weights[rows] @ mean
    return weights, biases


def held_out_logits(descriptions: np.ndarray, labels: np.ndarray, groups: np.ndarray, outputs: int) -> np.ndarray:
    """Each crop's logits from a classifier that saw nothing of its group."""
    logits = np.zeros((len(labels), outputs))
    if (folds := min(_FOLDS, len(set(groups)))) > 1:
        for seen, unseen in GroupKFold(folds).split(descriptions, labels, groups):
            weights, biases = fit_species(descriptions[seen], labels[seen], outputs)
            logits[unseen] = descriptions[unseen] @ weights.T + biases
    return logits
