"""What goes to disk: checkpoints, their migrations, run folders and results."""
