"""The comparison methods, each with only its heads and its loss."""
