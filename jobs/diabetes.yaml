# The default Diabetes setting of Shafieinejad et al. (2026), which splits rows and not patients. It needs GPUs.
extends: berka.yaml
data:
  preset: diabetes
targets:
  count: 3
  rows: 10000
  challenge: 1000
shadows:
  count: 7
