"""Where the API listens, and who may use it."""

from pydantic import BaseModel, Field


class AccessSettings(BaseModel):
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=1, le=65535)
