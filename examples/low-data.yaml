# Three releases from 128 rows each, attacked without shadows.
extends: ../jobs/low-data.yaml
targets: {count: 3, test_share: null}
quality: false
