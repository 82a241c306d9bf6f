"""From drugs, as exports name and code them, to their ingredients."""
