"""Annotating many notes: on all cores or a cluster, into memory or into a folder that can be resumed."""

from phenokit.jobs.cluster import Cluster
from phenokit.jobs.protocol import BatchAnnotator
from phenokit.jobs.run import Summary, annotate, annotate_to

__all__ = ["BatchAnnotator", "Cluster", "Summary", "annotate", "annotate_to"]
