# The most faithful setting that passes a budget, on two cores.
extends: berka-levers.yaml
budget: {max_auc: 0.7}
study:
  factors: {generator.steps: null, targets.rows: null, targets.synthetic_ratio: null}
  search:
    space:
      generator.steps: {low: 500, high: 8000, log: true}
      generator.layers: [[128, 128], [256, 256, 256, 256]]
    trials: 6
    confirmations: 2
