"""The user's own vocabulary files: OMOP's tables, RxNorm's, or a plain list of codes and names."""
