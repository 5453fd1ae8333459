"""A generated feed of phantom studies, with invented patients and model-written reports."""

from radkin.demo.feed import write_demo_feed

EXAMPLE_QUERIES: tuple[str, ...] = (
    "growing lung nodule",
    "右侧胸腔积液",
    "left pneumothorax",
    "脑出血",
    "kidney stone",
    "胫骨骨折",
)

__all__ = ["EXAMPLE_QUERIES", "write_demo_feed"]
