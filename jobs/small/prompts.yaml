# The prompt study against a server on this machine, such as llama-server.
#   raytab study jobs/small/prompts.yaml --set data.path=FILE
extends: ../low-data.yaml
generator: {name: llm, url: "http://127.0.0.1:8080/v1"}
targets: {rows: 16}
study:
  factors:
    generator.batch_size: [16, 8]
    generator.temperature: [1.0, 0.1]
    generator.summary_statistics: [true, false]
