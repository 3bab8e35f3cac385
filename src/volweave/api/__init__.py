"""`fit` and the public `Surface`."""
