"""Encoding a table's columns: numbers, categories, text, tags and dates."""
