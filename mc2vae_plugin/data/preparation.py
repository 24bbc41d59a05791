"""Learn the scales of a study's channels from a sample of its rows, and say what was done."""

from collections.abc import Iterable, Mapping

from mc2vae_plugin.arrays import Floats
from mc2vae_plugin.data.declarations import Declared, with_codes
from mc2vae_plugin.data.layout import AlignedColumns
from mc2vae_plugin.data.learning import ScaledSample, learn, learn_images
from mc2vae_plugin.data.ranking import choose_ranked
from mc2vae_plugin.data.survey import ColumnSurvey
from mc2vae_plugin.data.treatments.codes import unanswered_levels
from mc2vae_plugin.names import listing
from mc2vae_plugin.reading.table import Rows


def learn_channels(
    layout: AlignedColumns, declared: Mapping[str, Declared], rows: Rows, covariates: Floats
) -> dict[str, ScaledSample]:
    """Return the channels' `rows` on the working scale, given the covariates of those rows."""
    learnt, waiting = {}, {}
    for name, own in declared.items():
        block = layout.block(name, own)
        undeclared = {j: c for j, c in block.categories.items() if j not in own.types}
        if levels := unanswered_levels(undeclared):
            own = Declared(own.types, with_codes(own.missing, levels))
            block = layout.block(name, own)
        if block.columns(own).image_shape:
            learnt[name] = learn_images(block, own, rows)
        elif (survey := ColumnSurvey(block, own, rows)).skewed.any():
            waiting[name] = survey
        else:
            learnt[name] = learn(survey)
    settled = [channel.values for channel in learnt.values()]
    ranked = choose_ranked(waiting, settled, covariates) if waiting else {}
    # Each survey is let go in its turn, as it holds two copies of its channel.
    return {n: learnt.get(n) or learn(waiting.pop(n), ranked.get(n, False)) for n in declared}


def notes_on(samples: Iterable[ScaledSample]) -> list[str]:
    """Return sentences on what was dropped, pulled in, read as counts or read as missing."""
    notes = []
    codes: dict[str, list[tuple[object, int]]] = {}
    for sample in samples:
        scale, labels = sample.scale, sample.scale.columns.labels
        where = f"channel {scale.columns.channel!r}" if scale.columns.channel else "the covariates"
        if gone := [j for j, kind in scale.treatments.items() if kind == "dropped"]:
            shown = "; ".join(f"{str(labels[j])!r}: {scale.remarks[j]}" for j in gone[:5])
            more = "; ..." if len(gone) > 5 else ""
            notes.append(f"Dropped {len(gone):,} column(s) of {where} ({shown}{more}).")
        if sample.far_cells:
            notes.append(f"Pulled in {sample.far_cells:,} far value(s) of {where}.")
        if "counts" in scale.treatments.values():
            notes.append(f"Read {where} as counts, and removed each subject's depth.")
        for code in sample.codes:
            codes.setdefault(code.text, []).append((labels[code.column], code.cells))
    for text, hits in codes.items():
        place = f"{sum(n for _, n in hits):,} cell(s) of {listing(label for label, _ in hits)}"
        if text[0] in "'\"":
            notes.append(f"Read {text} as missing in {place}.")
        else:
            notes.append(
                f"Read the undeclared code {text} as missing in {place}. To keep it, declare the "
                'column "continuous".'
            )
    return notes
