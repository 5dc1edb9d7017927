"""The `study` job: many runs that share one store."""
