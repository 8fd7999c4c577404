"""What a run keeps of its embeddings, from which reports are drawn."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Snapshot:
    """Sampled examples with the edges among them, and the generator's view of sampled nodes.

    The `map_` arrays are a larger sample. Its labels are names or numbers.
    """

    embeddings: np.ndarray
    ids: np.ndarray
    labels: np.ndarray
    class_names: np.ndarray
    edges: np.ndarray
    degree: np.ndarray
    hide_probability: np.ndarray
    error: np.ndarray
    map_embeddings: np.ndarray
    map_ids: np.ndarray
    map_labels: np.ndarray | None = None
    map_kinds: np.ndarray | None = None
    map_names: np.ndarray | None = None
    num_examples: np.ndarray | None = None
