"""The meaning of cells. `mapping` finds phenokit's columns, and `cleaning.Cleaner` makes clean rows of them."""
