# The eight linked tables of Berka, split by account and synthesised by ClavaDDPM, at a size that suits two cores.
#   raytab run jobs/berka-linked.yaml --set data.path=FOLDER
data:
  metadata: berka-metadata.json
  root: account
generator:
  name: clavaddpm
  layers: [128, 128, 128]
  timesteps: 100
  steps: 2000
  batch_size: 256
  learning_rate: 0.004
  classifier:
    steps: 1000
targets:
  count: 1
  rows: 300
shadows:
  count: 2
