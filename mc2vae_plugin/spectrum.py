"""How large an eigenvalue gets by chance."""

import math


def noise_edge(rows: float, columns: float, margin: float = 3.0) -> float:
    """Return the largest squared singular value of a matrix of unit white noise.

    This is the Marchenko-Pastur edge plus `margin` Tracy-Widom scale units (Johnstone 2001).
    Noise passes it in about 0.2% of matrices at a margin of 3.
    """
    root = math.sqrt(rows) + math.sqrt(columns)
    return float(root * (root + margin * (rows**-0.5 + columns**-0.5) ** (1 / 3)))
