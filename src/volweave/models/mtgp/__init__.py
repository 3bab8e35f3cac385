"""The default method: a multitask Gaussian process whose sources are known everywhere."""
