"""`nki.collectives`. It can be imported, and each of its functions says that it is not built."""

from neuron_mlir.nki.unbuilt import fallback

__getattr__ = fallback(
    "nki.collectives",
    """ReplicaGroup all_gather all_gather_v all_reduce all_to_all all_to_all_v collective_permute
    collective_permute_implicit collective_permute_implicit_current_processing_rank_id
    collective_permute_implicit_reduce rank_id reduce_scatter""",
    known=(),
)
