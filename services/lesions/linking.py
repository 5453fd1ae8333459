"""Which sightings in a patient's studies are one lesion. Where two lesions could be confused, none is linked.

A pure function of the studies that it is given, so the order of their arrival cannot matter.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import groupby

from schemas.api.lesions import Doubt
from schemas.records.lesions import Point, Sighting


@dataclass(eq=False)
class Track:
    """One lesion's points, oldest first. Undated ones come last."""

    points: list[Point]
    doubt: Doubt | None = None
    """Why its first point is not linked to an earlier one."""

    def admits(self, point: Point) -> bool:
        """Each of two studies on one day may call the lesion new."""
        is_later = point.sighting.is_new and self.points[0].day != point.day
        return not is_later and all(point.sighting.could_be(each.sighting) for each in self.points)


def _unlinkable(sighting: Sighting, groups: Iterable[Sighting]) -> Doubt | None:
    if sighting.is_several or (not sighting.is_new and any(map(sighting.is_lost_among, groups))):
        return "several"
    return None if sighting.sites else "no_site"


def _follow(followed: list[Track], points: Sequence[Point]) -> list[Track]:
    """Add one study's points to the lesions that are followed. Returns the tracks that it begins."""
    fitting = [[track for track in followed if track.admits(point)] for point in points]
    claims = Counter(track for tracks in fitting for track in tracks)
    begun, rivals = [], []
    for point, tracks in zip(points, fitting, strict=True):
        if len(tracks) > 1:
            # It is probably one of those, so it is no further lesion for later points to be confused with.
            begun.append(Track([point], "two_earlier"))
        elif tracks and claims[tracks[0]] == 1:
            tracks[0].points.append(point)
        else:
            has_forerunner = any(track.points[-1].sighting.could_be(point.sighting) for track in followed)
            is_new = point.sighting.is_new and has_forerunner
            rivals.append(Track([point], "two_here" if tracks else "new" if is_new else None))
    # A lesion that two points claim lives on as one of them.
    contested = {tracks[0] for tracks in fitting if len(tracks) == 1 and claims[tracks[0]] > 1}
    followed[:] = [each for each in followed + rivals if each not in contested and not each.points[-1].sighting.is_gone]
    return begun + rivals


def link(points: Iterable[Point]) -> list[Track]:
    tracks: list[Track] = []
    followed: list[Track] = []
    removed: list[Track] = []
    operations: set[Sighting] = set()
    groups: set[Sighting] = set()
    in_order = sorted(points, key=lambda point: (point.day or date.max, point.study_id, point.sighting.findings))
    for _, of_study in groupby(in_order, lambda point: point.study_id):
        its_points = list(of_study)
        # Later reports repeat an operation, which ends only the lesions from before its first mention.
        recent = {point.sighting for point in its_points if point.sighting.is_operation} - operations
        operations |= recent
        ended = [track for track in followed if any(track.points[-1].sighting.could_be(each) for each in recent)]
        followed[:] = [track for track in followed if track not in ended]
        removed += ended
        doubted = [
            (point, _unlinkable(point.sighting, groups)) for point in its_points if not point.sighting.is_operation
        ]
        tracks += [Track([point], doubt) for point, doubt in doubted if doubt]
        for track in _follow(followed, [point for point, doubt in doubted if not doubt]):
            if not track.doubt and any(each.admits(track.points[0]) for each in removed):
                track.doubt = "operated"
            tracks.append(track)
        several = (point.sighting for point, _ in doubted if point.sighting.is_several)
        groups.update(replace(each, start=0, end=0, findings=(), size_mm=None) for each in several)
    return tracks
