"""Closed forms: Black, Hagan, SSVI and Heston."""
