# A GitHub Actions workflow: copy it to .github/workflows/, and policy.yaml to the top of the repository.
# The audit reads real rows, so it runs on a runner of your own that has raytab installed and those rows mounted.
# Never start it on pull requests, whose code could read them.
name: Release synthetic data
on: workflow_dispatch
permissions:
  contents: read

jobs:
  release:
    runs-on: self-hosted
    env:
      DATA: /srv/patients
    steps:
      - uses: actions/checkout@v4
      - name: Audit
        run: >-
          raytab audit --train "$DATA/train.csv" --holdout "$DATA/holdout.csv" --synthetic "$DATA/synthetic.csv"
          --policy policy.yaml --out "$RUNNER_TEMP/audit"
      - name: Summarise, whatever the verdict
        if: always()
        run: |
          if [ -f "$RUNNER_TEMP/audit/report.md" ]; then
            cat "$RUNNER_TEMP/audit/report.md" >> "$GITHUB_STEP_SUMMARY"
          fi
      - name: Keep the report, but not store/, which holds real values
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: audit
          path: |
            ${{ runner.temp }}/audit/*.html
            ${{ runner.temp }}/audit/*.json
            ${{ runner.temp }}/audit/scores.parquet
      - name: Take the copy that will go out
        run: cp "$DATA/synthetic.csv" "$RUNNER_TEMP/release.csv"
      - name: Verify that copy
        run: raytab verify "$RUNNER_TEMP/audit" "$RUNNER_TEMP/release.csv" --policy policy.yaml
      - name: Publish
        uses: actions/upload-artifact@v4
        with:
          name: release
          path: ${{ runner.temp }}/release.csv
