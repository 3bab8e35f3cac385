"""The total-variance spline and its closed forms."""
