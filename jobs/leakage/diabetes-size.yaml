extends: [berka-size.yaml, ../diabetes.yaml]
study:
  factors:
    targets.rows: [1000, 5000, 10000, 15000, 20000]
