"""The kinds of examination in the demo, and how each is drawn."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from radkin.demo import head, radiographs, trunk, ultrasound
from radkin.demo.canvas import Canvas, Lesion


@dataclass(frozen=True)
class Exam:
    modality: str
    body_part: str
    department: str
    description: str
    draw: Callable[[Canvas, Lesion], None]
    field_mm: int
    noise: float
    window: tuple[int, int]
    """Centre and width."""
    slices: int = 1


EXAMS = {
    "chest_ct": Exam("CT", "CHEST", "chest", "CT chest", trunk.chest, 360, 9, (-600, 1500), 4),
    "abdomen_ct": Exam("CT", "ABDOMEN", "body", "CT abdomen", trunk.abdomen, 360, 8, (50, 400), 4),
    "head_ct": Exam("CT", "HEAD", "neuro", "CT head", partial(head.head, head.CT), 220, 2, (40, 80), 4),
    "brain_mr": Exam("MR", "BRAIN", "neuro", "MR brain T2", partial(head.head, head.T2), 220, 14, (500, 1000), 4),
    "chest_xr": Exam("CR", "CHEST", "emergency", "Chest PA", radiographs.chest, 380, 6, (480, 900)),
    "leg_xr": Exam("CR", "LEG", "orthopaedics", "Lower leg AP", radiographs.lower_leg, 460, 7, (480, 960)),
    "gallbladder_us": Exam("US", "GALLBLADDER", "body", "US gallbladder", ultrasound.gallbladder, 160, 0, (128, 256)),
}
