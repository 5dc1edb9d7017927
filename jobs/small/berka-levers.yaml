# Training steps, training size and synthetic size, on two cores.
extends: ../berka-small.yaml
shadows: {count: 1}
attacks: [tf_white_box, residuals_white_box, neighbors, dcr_diff, gen_lra_k20]
attack_settings:
  tf_white_box: {noises: 100, classifier: {steps: 400, batch_size: 500}}
study:
  design: one_at_a_time
  factors:
    generator.steps: [8000, 2000]
    targets.rows: [500, 2000]
    targets.synthetic_ratio: [1, 10]
