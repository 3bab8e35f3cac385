"""Results into summaries, tables and figures."""
