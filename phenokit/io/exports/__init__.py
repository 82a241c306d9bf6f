"""The layouts of hospital exports, and the steps that turn each into ordinary notes, codes and patients."""
