"""Exports. `paths` finds the files, `survey` gives each its entry of layouts.toml, and `parts` reads it so."""
