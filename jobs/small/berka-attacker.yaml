# The number of shadows and the attacker's data, on two cores.
extends: berka-levers.yaml
study:
  factors:
    generator.steps: null
    targets.rows: null
    targets.synthetic_ratio: null
    shadows.count: [1, 4]
    attacker data:
      same: {}
      noisy: {attacker.noisy: 0.5}
      marginals: {attacker.marginals: 1}
