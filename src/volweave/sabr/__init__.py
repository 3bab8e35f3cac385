"""SABR calibration: pooled over expiries, or slice by slice."""
