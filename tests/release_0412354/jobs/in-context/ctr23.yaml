# Seven generators on the 35 tables of OpenML's CTR23 suite. The tables are fetched from openml.org, unless
# study.folder has a file for each. The two hosted models need `allow_remote: true` and their keys.
extends: ../low-data.yaml
study:
  seeds: [0, 1, 2]
  factors:
    targets.rows: [32, 64, 128]
  variants:
    smote: {generator: smote}
    ctgan: {generator: {name: ctgan, epochs: 300}}
    tvae: {generator: {name: tvae, epochs: 300}}
    tabdiff:
      generator:
        name: tabdiff
        epochs: 8000
        patience: 25
        embedding: 1024
        layers: [2048, 2048, 1024]
        feed_forward: 128
        batch_size: 4096
        learning_rate: 0.001
    tabpfn: {generator: tabpfn}
    gpt-4o-mini: {generator: {name: llm, preset: gpt-4o-mini}}
    llama: {generator: {name: llm, preset: llama-3.3-70b}}
  datasets:
    abalone: {openml: 44956}
    airfoil_self_noise: {openml: 44957}
    auction_verification: {openml: 44958}
    concrete_compressive_strength: {openml: 44959}
    physiochemical_protein: {openml: 44963}
    superconductivity: {openml: 44964}
    geographical_origin_of_music: {openml: 44965}
    solar_flare: {openml: 44966}
    naval_propulsion_plant: {openml: 44969}
    white_wine: {openml: 44971}
    red_wine: {openml: 44972}
    grid_stability: {openml: 44973}
    video_transcoding: {openml: 44974}
    wave_energy: {openml: 44975}
    sarcos: {openml: 44976}
    california_housing: {openml: 44977}
    cpu_activity: {openml: 44978}
    diamonds: {openml: 44979}
    kin8nm: {openml: 44980}
    pumadyn32nh: {openml: 44981}
    miami_housing: {openml: 44983}
    cps88wages: {openml: 44984}
    socmob: {openml: 44987}
    kings_county: {openml: 44989}
    brazilian_houses: {openml: 44990}
    fps_benchmark: {openml: 44992}
    health_insurance: {openml: 44993}
    fifa: {openml: 45012}
    Moneyball: {openml: 41021}
    energy_efficiency: {openml: 44960}
    forest_fires: {openml: 44962}
    student_performance_por: {openml: 44967}
    QSAR_fish_toxicity: {openml: 44970}
    cars: {openml: 44994}
    space_ga: {openml: 45402}
