# Four generators on four of CTR23's original tables, on two cores.
#   raytab study jobs/small/ctr23.yaml --set study.folder=FOLDER
extends: ../low-data.yaml
study:
  seeds: [0]
  factors:
    targets.rows: [32, 64, 128]
  variants:
    smote: {generator: smote}
    ctgan: {generator: {name: ctgan, epochs: 300}}
    tvae: {generator: {name: tvae, epochs: 300}}
    tabdiff: {generator: {name: tabdiff, patience: 25}}
  datasets:
    concrete: {path: Concrete_Data.xls}
    airfoil: {path: airfoil_self_noise.dat}
    solar_flare: {path: flare.data2, ignore: [M, X]}
    white_wine: {path: winequality-white.csv}
