"""Sources on the network."""

from pydantic import BaseModel


class NetworkSettings(BaseModel):
    pass
