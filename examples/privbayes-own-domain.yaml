# The same synthesiser, with its ranges and labels read from the training rows.
extends: privbayes.yaml
generator:
  command: [dpmm-env/bin/python, examples/dpmm_privbayes.py, "{train}", "{out}", "{rows}", "{seed}", 1, data]
