"""Runtime services: worker pools, the Prefect server, the console and output directories."""
