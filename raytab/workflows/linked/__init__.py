"""What audits and runs do differently for linked tables, where each candidate is a person's summary row."""
