"""Running a frozen model over a DataModule: its embeddings, scores and geometry."""
