# AMASS, from data_3d_amass.npz.
data:
  path: data_3d_amass.npz
  protocol: amass
  rate: null
  joints: null
model:
  learning_rate: 1.0e-3
trainer:
  max_epochs: 500
  limit_train_batches: 157  # About 10,000 windows an epoch.
