"""A book of options on a surface: its value, Greeks and error, and what moved it."""
