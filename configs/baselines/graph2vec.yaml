# Graph2vec. docs/configuration.md says how a dataset's recipe is put together from this.
class_path: aug_mae.methods.Graph2vec
graph:
  hidden_dim: 128
  num_layers: 2
  lr: 0.02
  cosine_schedule: false
  data.batch_size: 128
  trainer.max_epochs: 10
datasets:
  proteins:
    pooling: sqrt
