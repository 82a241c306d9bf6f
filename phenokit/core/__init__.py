"""What every stage shares: schemas, errors, stored formats, whole private files, progress and numba."""
