"""Reading users' files into tables, and writing results. Nothing here imports torch."""
