# The low-data setting of "Risk In Context": three releases from 128 rows each, attacked without shadows.
#   raytab run examples/low-data.yaml --set data.path=Concrete_Data.xls --set generator=ctgan
generator: smote
targets:
  count: 3
  rows: 128
shadows: 0
quality: false
