"""Project on an arbitrage-free spline, and prove it clean."""
