"""The benchmark sets: where their raw files are, how to fetch them, and how to read them."""
