"""One function over many files, on threads, processes or a Dask cluster."""
