# JOAO. docs/configuration.md says how a dataset's recipe is put together from this.
class_path: aug_mae.methods.JOAO
graph:
  encoder: gin
  num_layers: 3
  hidden_dim: 32
  norm: batch
  activation: relu
  concat_layers: true
  pooling: sum
  dropout: 0.0
  lr: 0.01
  cosine_schedule: false
  rate: 0.2
  temperature: 0.2
  prior_weight: 0.1
  data.batch_size: 128
  trainer.max_epochs: 20
