"""All that a job knows of an annotator."""

from typing import Protocol

import pyarrow as pa


class BatchAnnotator(Protocol):
    """Anything that turns notes into mentions: an `Annotator`, or a wrapper around another tool's pipeline.

    It must pickle, because each worker gets a copy. A note's mentions must not depend on the other notes of its batch.
    A slow annotator may have `chunk_bytes`, the most text that it should be handed at once.
    """

    @property
    def fingerprint(self) -> str:
        """A digest of all that mentions depend on besides the notes, the same in every process.

        A folder is resumed, and a worker's copy is trusted, only if theirs is equal.
        """

    def annotate_batch(self, notes: pa.RecordBatch, /) -> pa.Table:
        """Return a table of ``schema.MENTIONS`` for a batch of ``schema.NOTES``, in the order of the notes.

        Each mention needs the ``note_id`` that it was given, and ``sentence_start`` and ``sentence_end``, from which
        the job fills ``sentence_hash``. If this raises, the job halves the batch until it has found the note to skip.
        """
