# MVGRL. docs/configuration.md says how a dataset's recipe is put together from this.
class_path: aug_mae.methods.MVGRL
node:
  encoder: gcn
  dropout: 0.0
  cosine_schedule: false
  num_layers: 1
  hidden_dim: 512
  lr: 0.001
  teleport: 0.2
  trainer.max_epochs: 200
graph:
  encoder: gcn
  dropout: 0.0
  cosine_schedule: false
  num_layers: 4
  hidden_dim: 64
  concat_layers: true
  pooling: sum
  lr: 0.001
  teleport: 0.2
  diffusion_steps: 5
  data.batch_size: 128
  trainer.max_epochs: 20
