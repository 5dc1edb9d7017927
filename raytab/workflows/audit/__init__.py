"""The `audit` job: decide whether a synthetic table can be released."""
