"""Query planning, fusion, access and audit, and the HTTP routes."""
