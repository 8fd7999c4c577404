"""From tables and Python objects to a `RawGraph`: ends, ids, kinds and labels."""
