"""The paper's five baselines. Each answers from its own predictor."""
