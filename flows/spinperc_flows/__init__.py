"""Studies: their description, the Prefect flow, finite-size scaling and the report."""
