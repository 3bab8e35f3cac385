"""Vendor files and frames into chains."""
