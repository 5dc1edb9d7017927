extends: [berka-attacker.yaml, ../diabetes.yaml]
study:
  factors:
    shadows.count: [7, 1, 3, 5]
    attacker data: null
    attacker rows:
      same: {}
      a quarter noisy: {attacker.noisy: 0.25}
      half noisy: {attacker.noisy: 0.5}
      half marginals: {attacker.marginals: 0.5}
      all marginals: {attacker.marginals: 1}
