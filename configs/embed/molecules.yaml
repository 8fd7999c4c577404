# The defaults of `aug-mae embed --molecules`. Under `fit`, add --data.molecules FILE.
model:
  class_path: aug_mae.AugMAE
  init_args:
    encoder: gin
    num_layers: 4
    hidden_dim: 128
    norm: batch
    residual: true
    activation: relu
    dropout: 0.0
    pooling: sqrt
    lr: 0.001
    mask_rate: 0.25
    joint_update: true
    generator_dim: 32
    generator_layers: 1
    generator_lr: 0.001
    uniformity_weight: 0.1
data:
  class_path: aug_mae.MoleculeDataModule
  init_args:
    batch_size: 64
trainer:
  max_epochs: 20
alpha:
  end: 0.5
probe:
  protocol: fair
