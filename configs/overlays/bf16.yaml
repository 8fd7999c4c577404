# Dense products in bfloat16. Sparse products, losses and weights stay in single precision.
trainer:
  precision: bf16-mixed
