"""A curved probe's view of the gallbladder, as 8-bit grey levels."""

import numpy as np

from radkin.demo.canvas import Canvas, Lesion, X, Y, blob, blur, lines, oval

GALLBLADDER = [(-0.45, 0.12), (-0.2, -0.12), (0.25, -0.33), (0.5, -0.15), (0.36, 0.17), (-0.05, 0.2)]


def gallbladder(canvas: Canvas, lesion: Lesion) -> None:
    depth, bearing = np.hypot(X, Y + 1.25), np.arctan2(X, Y + 1.25)
    canvas.values += 92 + 7 * canvas.texture(20)
    canvas.paint(depth < 0.66, 115 + 50 * np.sin(75 * depth + canvas.texture(12)))
    canvas.paint(depth + 0.5 * bearing**2 > 1.85, 75 + 25 * canvas.texture(26))
    canvas.paint(abs(depth + 0.5 * bearing**2 - 1.85) < 0.02, 200)
    canvas.paint(oval(-0.5, 0.36, 0.12, 0.065, 0.5), 170)
    canvas.paint(oval(-0.5, 0.36, 0.1, 0.045, 0.5), 15)
    canvas.paint(lines(canvas.tree((-0.2, -0.25), 3.2, 0.12, 0.018)), 150)
    # Bile weakens sound less than liver does, so what lies behind it is brighter.
    canvas.values *= 1 + 0.35 * blur((abs(bearing - 0.04) < 0.26) & (depth > 1.3), 0.1)
    canvas.paint(blob(GALLBLADDER, scale=1.07), 185)
    canvas.paint(blob(GALLBLADDER), 9)
    if lesion.name == "gallstone":
        y = 0.17 - lesion.radius * 0.6
        canvas.paint(oval(0.1, y, lesion.radius, lesion.radius * 0.7), 245)
        shadow = (abs(bearing - np.arctan2(0.1, y + 1.25)) < lesion.radius / 1.45) & (depth > y + 1.25)
        canvas.values *= 1 - 0.9 * blur(shadow, 0.04)
    grain = canvas.random.rayleigh(0.8, (260, 130))
    speckle = grain[np.clip(depth * 115, 0, 259).astype(int), np.clip(bearing * 105 + 65, 0, 129).astype(int)]
    sector = (abs(bearing) < 0.45) & (depth > 0.4) & (depth < 2.12)
    canvas.values = blur(canvas.values, 0.02) * (0.45 + 0.55 * speckle) * (1.2 - 0.2 * depth) * sector
