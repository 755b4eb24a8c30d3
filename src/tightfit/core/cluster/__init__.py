"""Work on a Dask cluster. Dask is imported only once a user has passed one of its objects."""
