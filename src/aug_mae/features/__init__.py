"""From a `RawGraph` to the `Graph` that a model reads."""
