"""Layers, the stack, the decoder, and the adapter for a user's own module."""
