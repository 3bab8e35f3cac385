"""Versioned JSON, written atomically."""
