seed_everything: 0
data:
  rate: 60
  joints: body
  batch_size: 64
model:
  draws: 32
  samples: 50
  gamma: 0.1
  band: 5
  learning_rate: 2.0e-3
trainer:
  max_epochs: 30
  check_val_every_n_epoch: 10
  gradient_clip_val: 1.0
  log_every_n_steps: 10
  logger:
    class_path: CSVLogger
    init_args: {save_dir: runs, name: predictor}
