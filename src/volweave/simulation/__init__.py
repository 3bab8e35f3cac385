"""Random draws: paths of the underlying, and surfaces from the posterior."""
