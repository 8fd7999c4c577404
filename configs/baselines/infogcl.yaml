# InfoGCL. docs/configuration.md says how a dataset's recipe is put together from this.
class_path: aug_mae.methods.InfoGCL
node:
  encoder: gcn
  dropout: 0.0
  cosine_schedule: false
  num_layers: 2
  hidden_dim: 256
  norm: batch
  lr: 0.001
  views: [edges, columns]
  rate: 0.5
  contrast: local
  temperature: 0.7
  trainer.max_epochs: 50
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
  views: [nodes, subgraph]
  rate: 0.2
  contrast: hybrid
  data.batch_size: 128
  trainer.max_epochs: 20
datasets:
  pubmed:
    data.mode: sampled
    data.batch_size: 1024
    data.batches_per_epoch: 10
