# The eight linked tables of Berka, split by account and synthesised by ClavaDDPM, at a size that suits two cores.
#   raytab run jobs/berka-linked.yaml --set data.path=FOLDER
data:
  metadata: berka-metadata.json
  root: account
generator:
  name: clavaddpm
  layers: [128, 128]
  timesteps: 50
  steps: 2000
  batch_size: 128
  learning_rate: 0.004
  classifier:
    layers: [64, 64]
    steps: 1000
targets:
  count: 1
  rows: 1000  # accounts
shadows:
  count: 0  # each one trains two more sets of 16 networks; --shadows 2 adds the attacks that need them
