"""Closed forms: Black, Bachelier, FX deltas and strangles, Hagan, SSVI and Heston."""
