# GCC. docs/configuration.md says how a dataset's recipe is put together from this.
class_path: aug_mae.methods.GCC
graph:
  encoder: gin
  num_layers: 5
  hidden_dim: 64
  norm: layer
  activation: relu
  concat_layers: true
  pooling: mean
  dropout: 0.0
  lr: 0.005
  cosine_schedule: false
  restart: 0.8
  temperature: 0.07
  data.batch_size: 128
  trainer.max_epochs: 10
