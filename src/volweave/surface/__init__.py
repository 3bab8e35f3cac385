"""A surface as plain data, and its closed forms: Greeks, the distribution, local vol and deltas."""
