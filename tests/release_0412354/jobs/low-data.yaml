# The protocol of "Risk In Context": 128 rows from the larger side of an 80:20 split, attacked without shadows.
#   raytab run jobs/low-data.yaml --set data.path=Concrete_Data.xls --set generator=ctgan
generator: smote
targets:
  count: 1
  rows: 128
  test_share: 0.2
shadows: 0
