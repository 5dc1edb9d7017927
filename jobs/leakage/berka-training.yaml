# Training and synthesis levers against Tartan Federer, the Ensemble and the heuristics.
# The paper's text gives the timesteps and architectures; the other levels span the ranges that it describes.
extends: ../berka.yaml
attacks: [default, ensemble]
attack_settings:
  ensemble: {pretraining_rows: 60000}
study:
  design: one_at_a_time
  factors:
    generator.steps: [200000, 5000, 50000, 100000, 300000]
    generator.timesteps: [2000, 10, 20, 50, 80, 100, 500, 1000, 3000, 4000]
    generator.batch_size: [4096, 512, 1024, 2048, 8192]
    architecture:
      default: {}
      narrow shallow short: {generator.layers: &small [256, 512, 512, 256], generator.steps: 100000}
      narrow shallow: {generator.layers: *small}
      wide deep: {generator.layers: &large [1024, 2048, 2048, 2048, 2048, 2048, 2048, 1024]}
      wide deep long: {generator.layers: *large, generator.steps: 300000}
