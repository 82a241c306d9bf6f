"""From notes to mentions."""
