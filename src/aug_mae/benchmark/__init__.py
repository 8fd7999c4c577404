"""Recipes over seeds: running them, keeping a record of each, and tabulating the records."""
