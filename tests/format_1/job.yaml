data: {path: rows.csv}
generator: {name: tabddpm, layers: [8], timesteps: 20, steps: 100, batch_size: 16, precision: float32}
targets: {count: 1, rows: 24}
shadows: 0
attacks: [dcr, dcr_diff]
budget: {max_auc: 0.6}
