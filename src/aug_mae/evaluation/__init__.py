"""Scores of embeddings: arrays in, numbers out."""
