# For `raytab audit --policy`. These limits are an example: no law sets them.
budget:
  max_auc: 0.6
  max_tpr: 0.25@0.1
# Table options, and any other key of an audit, go here too:
# data:
#   group: patient_id
#   types: {postcode: category}
