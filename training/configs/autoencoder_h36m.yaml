# Human3.6M, from data_3d_h36m.npz.
data:
  path: data_3d_h36m.npz
  protocol: h36m
  rate: null
  joints: null
model:
  learning_rate: 5.0e-3
trainer:
  max_epochs: 500
  limit_train_batches: 79  # About 5,000 windows an epoch.
