# The default Berka setting of Shafieinejad et al. (2026). It needs GPUs.
data:
  preset: berka
generator:
  name: tabddpm
  layers: [512, 1024, 1024, 1024, 1024, 512]
  timesteps: 2000
  steps: 200000
  batch_size: 4096
  learning_rate: 0.0006
  weight_decay: 0.00001
targets:
  count: 10
  rows: 20000
  challenge: 200
shadows:
  count: 20
  challenge: 6000
attack_settings:
  tf_white_box: &paper
    noises: 300
    classifier: {steps: 5000, batch_size: 6000, learning_rate: 0.0001, stop_early: false}
  tf_black_box: *paper
