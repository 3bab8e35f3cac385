"""The quote table, the market around it, and the reasons a quote can be set aside."""
