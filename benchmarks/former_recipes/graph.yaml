# The defaults of release 0.1 for a collection of graphs: the paper's own layers and loss.
model:
  class_path: aug_mae.AugMAE
  init_args:
    encoder: gin
    num_layers: 2
    hidden_dim: 128
    norm: batch
    pooling: sqrt
    lr: 0.0005
    mask_rate: 0.5
    sce_exponent: 1.0
    generator_dim: 32
    generator_layers: 1
    generator_lr: 0.0002
    ratio_weight: 0.05
    uniformity_weight: 0.01
    uniformity_head_dim: null
data:
  class_path: aug_mae.FileDataModule
  init_args:
    batch_size: 32
trainer:
  max_epochs: 20
alpha:
  start: 0.0
  end: 0.5
