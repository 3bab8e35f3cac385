"""Many names and many days, on Dask."""

from volweave.batch.inferred import read_table

__all__ = ["read_table"]
