"""The clients of disks and of object storage, and the waiting that carries a job through an outage."""
