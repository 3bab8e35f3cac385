"""A multitask Gaussian process that knows nothing of finance."""
