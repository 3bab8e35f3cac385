"""From a market to a fitted surface: vet the quotes, estimate, project, and record how it went."""
