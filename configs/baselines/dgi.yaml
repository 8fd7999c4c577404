# DGI. docs/configuration.md says how a dataset's recipe is put together from this.
class_path: aug_mae.methods.DGI
node:
  encoder: gcn
  dropout: 0.0
  cosine_schedule: false
  num_layers: 1
  hidden_dim: 512
  lr: 0.001
  trainer.max_epochs: 300
