# GraphMAE on PROTEINS, with the published settings.
model:
  class_path: aug_mae.methods.GraphMAE
  init_args:
    encoder: gin
    num_layers: 3
    hidden_dim: 512
    norm: batch
    pooling: max
    lr: 0.00015
    weight_decay: 0.0
    cosine_schedule: false
    mask_rate: 0.5
    replace_rate: 0.0
    sce_exponent: 1.0
data:
  class_path: aug_mae.GraphDataModule
  init_args:
    name: PROTEINS
    batch_size: 32
trainer:
  max_epochs: 100
