# One process for each GPU. On CPUs, add --trainer.devices N.
# A single graph also needs --data.mode sampled.
trainer:
  strategy: ddp
  devices: auto
