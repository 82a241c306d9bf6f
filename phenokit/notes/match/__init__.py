"""Finding a dictionary's terms, and the patterns of rules, among tokens."""
