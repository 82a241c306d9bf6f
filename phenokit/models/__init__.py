"""Phenotyping models, one module per method.

`protocol` says what the rest of phenokit may ask of a model, `registry` lists the models, and `store` saves them.
"""
