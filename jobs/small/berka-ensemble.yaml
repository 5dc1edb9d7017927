# The Ensemble's feature groups, on two cores.
extends: ../berka-small.yaml
shadows: {count: 1}
attacks: [ensemble]
attack_settings:
  ensemble: {mix: [2, 2], trials: 10}
study:
  factors:
    attack_settings.ensemble.features: [[columns, gower, domias, rmia], [gower], [domias], [rmia]]
