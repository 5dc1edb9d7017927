# Diabetes at the same size, split by patient.
#   raytab run jobs/diabetes-small.yaml --set data.path=diabetic_data.csv
extends: berka-small.yaml
data:
  preset: diabetes
  group: patient_nbr
