# GRACE. docs/configuration.md says how a dataset's recipe is put together from this.
# It compares all pairs of nodes, so large graphs are sampled.
class_path: aug_mae.methods.GRACE
node:
  encoder: gcn
  dropout: 0.0
  cosine_schedule: false
  num_layers: 2
  hidden_dim: 256
  norm: batch
  lr: 0.001
  weight_decay: 0.00001
  drop_edge_rate: 0.5
  drop_feature_rate: 0.4
  temperature: 0.7
  trainer.max_epochs: 70
datasets:
  citeseer:
    hidden_dim: 512
    embedding_dim: 256
    activation: prelu
    norm: null
    drop_edge_rate: [0.2, 0.0]
    drop_feature_rate: [0.3, 0.2]
    temperature: 0.9
    trainer.max_epochs: 200
  pubmed:
    data.mode: sampled
    data.batch_size: 1024
    data.batches_per_epoch: 10
  ogbn-arxiv:
    data.mode: sampled
    data.batch_size: 1024
    data.batches_per_epoch: 10
  corafull:
    data.mode: sampled
    data.batch_size: 1024
    data.batches_per_epoch: 10
  flickr:
    data.mode: sampled
    data.batch_size: 1024
    data.batches_per_epoch: 10
  wikics:
    data.mode: sampled
    data.batch_size: 1024
    data.batches_per_epoch: 10
