extends: [berka-ensemble.yaml, ../diabetes.yaml]
shadows: {challenge: 10000}
attack_settings:
  ensemble: {pretraining_rows: 50000}
