# Small TabSyn models that learn 200 rows by heart, under white-box and black-box attacks.
generator: {name: tabsyn, autoencoder_steps: 400, steps: 2000, batch_size: 128, embedding: 64, layers: [128, 128], learning_rate: 0.01}
targets: {count: 2, rows: 200}
shadows: 2
attack_settings:
  tf_white_box: &short {noises: 40, classifier: {steps: 150, batch_size: 500, learning_rate: 0.001}}
  tf_black_box: *short
risks: []
quality: false
