"""From mentions, codes and patients to a `FeatureTable`."""
