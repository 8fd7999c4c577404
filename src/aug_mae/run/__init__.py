"""One way from a config to a trained model, and the folder that a run leaves."""
