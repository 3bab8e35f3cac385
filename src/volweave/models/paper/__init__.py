"""The model of the paper, equations 5 to 24 as written."""
