"""How many of a cohort's members are right, judged from a random sample of them."""

from math import sqrt
from statistics import NormalDist

from schemas.api.samples import Precision

_Z = NormalDist().inv_cdf(0.975)


def precision(right: int, marked: int, population: int) -> Precision | None:
    """With Wilson's 95% interval, which holds for small samples and near 100%. A cohort read whole has none."""
    if not marked:
        return None
    share = right / marked
    if marked >= population:
        return Precision(marked=marked, right=right, value=share, low=share, high=share)
    weight = _Z**2 / marked
    middle = (share + weight / 2) / (1 + weight)
    reach = sqrt(weight * (share * (1 - share) + weight / 4)) / (1 + weight)
    low, high = (middle - reach if right else 0), (middle + reach if right < marked else 1)
    return Precision(marked=marked, right=right, value=share, low=low, high=high)
