"""From bytes to tables. Nothing here imports torch."""
