"""Sparse products, attention and dropout: every speed trick. Tensors in, tensors out."""
