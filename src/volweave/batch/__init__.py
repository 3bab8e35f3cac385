"""Many names and many days, on Dask."""
