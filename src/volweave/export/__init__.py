"""Results into other libraries' objects."""
