"""The smallest and the largest study that is accepted."""

from mc2vae_plugin.errors import InputError

MIN_SUBJECTS = 20
#: Subjects that each pair of channels must have in common.
MIN_OVERLAP = 5
MAX_SUBJECTS = 100_000_000
MAX_COLUMNS = 1_000_000
MAX_CHANNELS = 500
MAX_LEVELS = 200
#: Levels of a covariate.
MAX_SITES = 1000
#: Cells held in memory at once, as float64.
MAX_CELLS = 1_000_000_000
#: Of those, the cells of sparse matrices: 50,000 subjects with 5,000 variable genes.
MAX_SPARSE_CELLS = 250_000_000
MAX_TEXT_BYTES = 2_000_000_000


def refuse_above(limit: int, count: int, what: str, remedy: str) -> None:
    """Raise if there are more of `what` than the limit allows."""
    if count > limit:
        raise InputError(f"Found {count:,} {what}, and the limit is {limit:,}. {remedy}")
