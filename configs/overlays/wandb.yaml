# Log to Weights & Biases too. With no login the run is kept offline.
wandb:
  enabled: true
