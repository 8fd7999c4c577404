"""How well the cosine of two embeddings tells held-out edges from pairs that are not linked."""

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.preprocessing import normalize

_BLOCK_PAIRS = 2**14


def link_scores(z: np.ndarray, pairs: np.ndarray, is_edge: np.ndarray) -> dict[str, float]:
    blocks = np.split(pairs, range(_BLOCK_PAIRS, pairs.shape[1], _BLOCK_PAIRS), axis=1)
    cosines = np.concatenate([(normalize(z[a]) * normalize(z[b])).sum(1) for a, b in blocks])
    return {
        "link_auc": float(roc_auc_score(is_edge, cosines)),
        "link_ap": float(average_precision_score(is_edge, cosines)),
    }
