"""Containers. Each is a `raw.RawTable`, which gives named columns in batches and knows nothing of their meaning."""
