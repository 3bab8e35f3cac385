"""The default model, the paper's model and the baselines, behind one interface."""
