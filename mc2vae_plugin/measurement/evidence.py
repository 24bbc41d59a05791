"""What the measurement hands to the search for a graph."""

from dataclasses import dataclass

import numpy as np

from mc2vae_plugin.arrays import Bools, Floats
from mc2vae_plugin.data.row_design import RowDesign
from mc2vae_plugin.measurement.moments import EvidenceMoments


@dataclass(frozen=True)
class Evidence:
    """The channels' evidence about their D latents. Every array is read-only.

    The moments summarise all subjects. The arrays by row cover a random sample of at most
    `SAMPLE_ROWS` of them, which is everyone in most studies.
    """

    moments: EvidenceMoments
    #: `t = s + error`, NaN where a channel is absent and for odd subjects: (n, D).
    scores: Floats
    #: The scores less the covariates' effects: (n, D).
    residuals: Floats
    #: Each row's survey weight times its robustness weight: (n,).
    weights: Floats
    design: RowDesign
    #: Whether a channel's scores have the shape of its latent's distribution: (M,).
    keeps_shape: Bools

    def __post_init__(self) -> None:
        for name in ("scores", "residuals", "weights", "keeps_shape"):
            view = np.asarray(getattr(self, name)).view()
            view.flags.writeable = False
            object.__setattr__(self, name, view)
