"""What people call a column that says whose each row is."""

import re

from mc2vae_plugin.spelling import fold

_UNIT = (
    r"subject|subj|patient|pat|pt|participant|person|sample|record|respondent|case|child|donor"
    r"|individual|animal|mouse|student|pupil|user"
)
_ID_NAME = (
    rf"(({_UNIT})[ _.-]?)?id|({_UNIT})[ _.-]?(no|nr|num|number|code)\.?"
    r"|subject|patient|participant|respondent|rid|eid|usubjid|seqn|mrn"
)
#: What pandas, R and spreadsheets call a column of row labels that was saved with the table.
_SAVED_INDEX = r"|#|unnamed: \d+|index|__index_level_\d+__|\.\.\.1"
#: Fully matches a word that names the subjects if it has many values, and a trait if it has few.
UNIT_NAME = re.compile(r"subj|person|individual|donor|animal|mouse|rat|pig|dog|monkey|student")
#: These name the subjects only if no value repeats: `scan_id` does, and `site_id` does not.
_MAYBE_ID = (
    r".+[ _.-]id|(?-i:.*[a-z]I[Dd])|[psi]id|nr|sample|(study|serial)[ _.-]?(id|no|nr|number)"
)
#: Fully matches the label of any such column.
ROW_LABELS = re.compile(rf"(?i)\s*({_ID_NAME}|{_MAYBE_ID}|{_SAVED_INDEX})\s*")
#: Fully matches an id such as S17 or sub-017.
CODE = re.compile(r"[A-Za-z]+([_-]?\d+)+")


def is_id_name(label: object) -> bool:
    """Say whether a label is a usual name for the subjects' ids."""
    return bool(re.fullmatch(_ID_NAME, fold(label)))


def is_saved_index(label: object) -> bool:
    """Say whether a label is what a table's own row labels get when it is saved."""
    return bool(re.fullmatch(_SAVED_INDEX, fold(label)))
