"""The structure of a note: tokens, layout, sentences and sections."""
