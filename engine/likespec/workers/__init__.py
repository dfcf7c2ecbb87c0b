"""Running many independent tasks: here, in local processes or on a Dask cluster. Knows no statistics."""
