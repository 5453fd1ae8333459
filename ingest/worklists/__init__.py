"""What a report leaves for a person to do: follow-up to arrange, and doubts about the report itself."""
