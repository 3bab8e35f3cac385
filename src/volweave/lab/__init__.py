"""The paper's experiments, comparisons of methods, and simulated markets."""
