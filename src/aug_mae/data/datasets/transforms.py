"""Changes to a benchmark set's features that the tuned recipes make, and the paper does not."""

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

from aug_mae.errors import InputError
from aug_mae.features.columns.scaling import Scaling
from aug_mae.graph import Graph, to_tensor


def with_tfidf(graph: Graph) -> Graph:
    """Rarity is counted on the nodes that pretraining may see."""
    if graph.features.min() < 0:
        raise InputError("`tfidf` is for word counts, and these features are not. Turn it off.")
    weighting = TfidfTransformer().fit(graph.for_pretraining().features)
    weighting.idf_ -= 1  # The textbook's weight, which is zero for a word that every node has.
    features = sp.csr_array(weighting.transform(graph.features), dtype=np.float32)
    return graph.replaced(x=to_tensor(features))


def rescaled(graph: Graph) -> Graph:
    """The scales are measured on the nodes that pretraining may see."""
    scaling = Scaling.fit(graph.for_pretraining().features)
    return graph.replaced(x=to_tensor(normalize(scaling(graph.features))))
