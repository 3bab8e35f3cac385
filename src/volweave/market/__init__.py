"""Chains into forwards, discounts and implied vols."""
