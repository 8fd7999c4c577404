# Log to TensorBoard too, which must be installed: `tensorboard --logdir runs/tensorboard`.
trainer:
  logger:
    class_path: lightning.pytorch.loggers.TensorBoardLogger
    init_args:
      save_dir: runs
      name: tensorboard
      default_hp_metric: false
