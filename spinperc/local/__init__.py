"""The deployment on one machine: services, Prefect and MinIO as child processes."""
