"""From tables and Python objects to a PyG `Data`: ids, column encodings and structure."""
