# Small TabSyn models that learn 64 rows by heart, under white-box and black-box attacks.
generator: {name: tabsyn, autoencoder_steps: 300, steps: 1500, batch_size: 128, embedding: 128, layers: [128, 128], learning_rate: 0.01}
targets: {count: 2, rows: 64}
shadows: 2
attack_settings:
  tf_white_box: &short {noises: 40, classifier: {steps: 150, batch_size: 500, learning_rate: 0.001}}
  tf_black_box: *short
risks: []
quality: false
