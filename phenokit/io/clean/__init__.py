"""From cells as users write them to ids, dates, codes, values and plain text."""
