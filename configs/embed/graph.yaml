# The defaults of `aug-mae embed` and GraphEmbedder for a collection of graphs.
model:
  class_path: aug_mae.AugMAE
  init_args:
    encoder: hops
    aggregation: sum
    num_layers: 2
    hidden_dim: 128
    norm: batch
    pooling: sqrt
    lr: 0.003
    mask_rate: 0.3
    activation: relu
    dropout: 0.0
    decoder: linear
    distance: squared
    sce_exponent: 1.0
    visible_weight: 1.0
    # Neither of the paper's two mechanisms buys anything on collections. These serve if you add them.
    adversarial: false
    joint_update: true
    generator: gcn
    generator_dim: 32
    generator_layers: 1
    generator_lr: 0.01
    uniformity_weight: 0.0
    uniformity_head_dim: null
data:
  class_path: aug_mae.FileDataModule
  init_args:
    enrich: true
    batch_size: 32
trainer:
  max_epochs: 10
probe:
  protocol: fair
