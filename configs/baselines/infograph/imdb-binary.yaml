# InfoGraph on IMDB-BINARY.
model:
  class_path: aug_mae.methods.InfoGraph
  init_args:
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
data:
  class_path: aug_mae.GraphDataModule
  init_args:
    name: IMDB-BINARY
    batch_size: 128
trainer:
  max_epochs: 20
