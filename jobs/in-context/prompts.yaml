# The prompt study, on the four tables that leak most. It needs a server for Llama 3.3 70B, which Groq no longer has:
# set generator.url and generator.model to yours, and generator.allow_remote=true if it is another machine.
extends: ../low-data.yaml
generator: {name: llm, model: llama-3.3-70b, reply_format: json_object}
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
