# `wandb sweep configs/sweeps/cora.yaml`, then `wandb agent` with the id that it prints.
# The search sees the validation score only: the test split is not scored.
program: aug-mae
command:
  - ${env}
  - ${program}
  - fit
  - --config=cora
  - --config=overlays/wandb
  - --probe.score_test=false
  - --probe.baselines=false
  - --trainer.max_epochs=300
  - ${args}
method: bayes
run_cap: 40
metric:
  name: val/accuracy
  goal: maximize
parameters:
  model.mask_rate:
    values: [0.4, 0.5, 0.6, 0.75]
  model.uniformity_weight:
    distribution: log_uniform_values
    min: 0.001
    max: 1.0
  model.generator_dim:
    values: [32, 64]
  model.generator_lr:
    distribution: log_uniform_values
    min: 0.0001
    max: 0.003
  model.generator_weight_decay:
    value: 0.0
  alpha.start:
    value: 0.0
  alpha.end:
    distribution: uniform
    min: 0.1
    max: 1.0
