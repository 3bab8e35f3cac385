"""The methods that estimate vols: the default model, the paper's, and the baselines."""
