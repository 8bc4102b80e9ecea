"""From a job to its numbers: random streams, risk measurement, the Dask graph and the predicted risk."""
