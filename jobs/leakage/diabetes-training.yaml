extends: [berka-training.yaml, ../diabetes.yaml]
attack_settings:
  ensemble: {pretraining_rows: 50000}
