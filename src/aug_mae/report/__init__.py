"""Figures, the HTML page and W&B."""
