# Berka at a size that leaks within minutes on two cores.
#   raytab run jobs/berka-small.yaml --set data.path=trans.asc
data:
  preset: berka
generator:
  name: tabddpm
  layers: [256, 256, 256, 256]
  timesteps: 200
  steps: 8000
  batch_size: 512
  learning_rate: 0.002
targets:
  count: 3
  rows: 500
  challenge: 1000
shadows:
  count: 4
