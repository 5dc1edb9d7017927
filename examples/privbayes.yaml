# dpmm's PrivBayes at ε = 1 on eight columns of UCI's Adult table. docs/canaries.md explains it.
data: {header: false, ignore: [column_2, column_3, column_4, column_6, column_7, column_9, column_14]}
generator:
  name: command
  command: [dpmm-env/bin/python, examples/dpmm_privbayes.py, "{train}", "{out}", "{rows}", "{seed}", 1, examples/adult-domain.json]
  gpu: false
targets: {count: 1, rows: 1000}
shadows: 0
attacks: [mama_mia, subsets, dcr]
risks: []
quality: false
