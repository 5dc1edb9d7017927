# An attacker with fewer shadows, the wrong recipe or other data.
extends: ../berka.yaml
attacks: [default, ensemble]
study:
  design: one_at_a_time
  factors:
    shadows.count: [20, 1, 5, 10]
    shadow recipe:
      matched: {}
      shorter: {shadows.generator.steps: 5000}
      longer: {shadows.generator.steps: 300000}
      least timesteps: {shadows.generator.timesteps: 10}
      less timesteps: {shadows.generator.timesteps: 100}
      small: {shadows.generator.layers: [256, 512, 512, 256]}
      large: {shadows.generator.layers: [1024, 2048, 2048, 2048, 2048, 2048, 2048, 1024]}
    attacker data:
      same: {}
      other accounts: {attacker.disjoint: account_id}
      later: {attacker.later: {column: trans_date, after: 1560}}  # 1997-04-10, in days from 1993-01-01
      noisy: {attacker.noisy: 0.5}
      marginals: {attacker.marginals: 1}
