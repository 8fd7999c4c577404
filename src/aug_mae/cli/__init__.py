"""The `aug-mae` program."""
