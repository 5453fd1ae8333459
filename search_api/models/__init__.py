"""What an admin can do with models and index versions."""

from search_api.models.catalogue import from_file
from search_api.models.switching import drop, pause, reembed, roll_back, switch
from search_api.models.training import remove, train
from search_api.models.views import gate_history, overview, trained_models, version

__all__ = [
    "drop",
    "from_file",
    "gate_history",
    "overview",
    "pause",
    "reembed",
    "remove",
    "roll_back",
    "switch",
    "train",
    "trained_models",
    "version",
]
