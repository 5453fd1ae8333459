"""Axial slices of the head: one anatomy, in CT's Hounsfield units or T2-weighted MR's signal."""

from dataclasses import dataclass

import numpy as np

from radkin.demo.canvas import SIDES, Canvas, Lesion, Stroke, X, blob, blur, lines, oval, symmetric

SKULL = [(0.16, -0.9), (0.52, -0.7), (0.71, -0.15), (0.76, 0.35), (0.52, 0.8), (0.16, 0.92)]
FRONTAL_HORN = [(0.01, -0.02), (0.01, -0.22), (0.1, -0.35), (0.2, -0.36), (0.1, -0.22), (0.06, -0.08)]
POSTERIOR_HORN = [(0.08, 0.17), (0.2, 0.2), (0.27, 0.32), (0.22, 0.48), (0.17, 0.3)]


@dataclass(frozen=True)
class Tissues:
    air: float
    scalp: float
    bone: float
    marrow: float
    fluid: float
    grey: float
    white: float
    oedema: float
    mass: float


CT = Tissues(air=-1000, scalp=10, bone=1300, marrow=750, fluid=6, grey=39, white=28, oedema=17, mass=72)
T2 = Tissues(air=0, scalp=560, bone=40, marrow=260, fluid=950, grey=450, white=300, oedema=680, mass=520)


def head(tissues: Tissues, canvas: Canvas, lesion: Lesion) -> None:
    canvas.values[:] = tissues.air
    layers = (1, tissues.scalp), (0.96, tissues.bone), (0.935, tissues.marrow), (0.915, tissues.bone)
    for scale, value in (*layers, (0.89, tissues.fluid), (0.872, tissues.grey)):
        canvas.paint(symmetric(SKULL, scale), value)
    brain = symmetric(SKULL, 0.872)
    sulci = _sulci(canvas)
    white = symmetric(SKULL, 0.81) & ~lines((points, 0.075) for points, _ in sulci)
    for side in SIDES:
        white &= ~(oval(side * 0.26, -0.08, 0.06, 0.14, -side * 0.2) | oval(side * 0.11, 0.09, 0.08, 0.11))
    canvas.paint(brain, tissues.grey + (tissues.white - tissues.grey) * blur(white, 0.025))
    canvas.paint(brain & lines(sulci), tissues.fluid)
    _lesion(tissues, canvas, lesion, brain)
    for side in SIDES:
        scale = 1 - 0.1 * canvas.level - 0.2 * (side == lesion.side)
        canvas.paint(blob(FRONTAL_HORN, side, scale) | blob(POSTERIOR_HORN, side, scale), tissues.fluid)
    canvas.paint(oval(0, 0.07, 0.015, 0.09), tissues.fluid)


def _sulci(canvas: Canvas) -> list[Stroke]:
    strokes: list[Stroke] = [([(0, -0.8), (0, -0.42)], 0.012), ([(0, 0.82), (0, 0.36)], 0.012)]
    for angle in np.linspace(0, 2 * np.pi, 32, endpoint=False):
        radii = np.linspace(1.05, canvas.random.uniform(0.62, 0.85), 7)
        angles = angle + np.cumsum(canvas.random.normal(0, 0.03, 7))
        points = list(zip(0.66 * radii * np.cos(angles), 0.8 * radii * np.sin(angles), strict=True))
        strokes.append((points, canvas.random.uniform(0.005, 0.013)))
    return strokes


def _lesion(tissues: Tissues, canvas: Canvas, lesion: Lesion, brain: np.ndarray) -> None:
    side, radius = lesion.side, lesion.radius * (1 - 0.15 * canvas.level**2)

    def blend(mask: np.ndarray, value: float | np.ndarray, softness: float) -> None:
        share = np.clip(2 * blur(mask, softness) * (1 + 0.15 * canvas.texture(24)) - 0.5, 0, 1)
        canvas.paint(brain, canvas.values + share * (value - canvas.values))

    if lesion.name in ("haemorrhage", "tumour"):
        x, y = (side * 0.3, -0.04) if lesion.name == "haemorrhage" else (side * 0.31, -0.4)
        blend(oval(x, y, radius * 0.8 + 0.06, radius + 0.08), tissues.oedema, 0.1)
        blend(oval(x, y, radius * 0.8, radius), tissues.mass * (1 + 0.07 * canvas.texture(50)), 0.05)
        if lesion.name == "tumour":
            blend(oval(x, y, radius * 0.4, radius * 0.5), tissues.fluid, 0.05)
    if lesion.name == "infarct":
        blend(blob([(0.2, 0), (0.62, -0.5), (0.85, 0), (0.72, 0.55)], side), tissues.oedema, 0.07)
    if lesion.name == "subdural":
        pushed = np.roll(symmetric(SKULL, 0.9), -side * round(radius * len(X)), axis=1)
        canvas.paint(symmetric(SKULL, 0.89) & ~pushed & (side * X > 0), tissues.mass)
