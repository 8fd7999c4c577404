"""Sparse products, layers and the stack built from them. Needs torch alone."""
