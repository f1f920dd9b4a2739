seed_everything: 0
data:
  batch_size: 128
model:
  temperature: 0.2
  learning_rate: 3.0e-3
trainer:
  max_epochs: 30
  check_val_every_n_epoch: 5
  log_every_n_steps: 1
  logger:
    class_path: CSVLogger
    init_args: {save_dir: runs, name: gait_network}
