# Training size against the ratio of synthetic to training rows.
extends: ../berka.yaml
attacks: [default, ensemble]
study:
  factors:
    targets.rows: [1000, 5000, 10000, 20000, 40000]
    targets.synthetic_ratio: [1, 2, 5, 10]
