# The Ensemble's ablations and RMIA mixes.
extends: ../berka.yaml
attacks: [ensemble]
shadows: {challenge: 20000}
attack_settings:
  ensemble: {pretraining_rows: 60000}
study:
  design: one_at_a_time
  factors:
    attack_settings.ensemble.features:
      - [columns, gower, domias, rmia]
      - [columns, gower]
      - [columns, domias]
      - [columns, rmia]
      - [columns, gower, domias]
      - [columns, gower, rmia]
      - [columns, domias, rmia]
    attack_settings.ensemble.mix: [[8, 4, 4], [8], [16], [4, 2, 2], [0, 4, 4]]
    attack_settings.ensemble.primary_shadows: [1, 2, 4]
