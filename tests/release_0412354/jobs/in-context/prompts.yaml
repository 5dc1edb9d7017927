# The prompt study, on the four tables that leak most. It needs --set generator.allow_remote=true and a key.
extends: ../low-data.yaml
generator: {name: llm, preset: llama-3.3-70b}
study:
  seeds: [0, 1, 2]
  factors:
    targets.rows: [32, 64, 128]
    generator.batch_size: [32, 10]
    generator.temperature: [1.0, 0.5, 0.1]
    generator.summary_statistics: [true, false]
  datasets:
    concrete_compressive_strength: {openml: 44959}
    naval_propulsion_plant: {openml: 44969}
    solar_flare: {openml: 44966}
    white_wine: {openml: 44971}
