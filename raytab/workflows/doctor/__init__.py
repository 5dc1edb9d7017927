"""`raytab doctor`: checking a machine or a cluster before a job spends hours on it."""
