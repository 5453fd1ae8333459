"""What Radkin fetches: from a PACS, an S3 prefix or a RIS's SQL view."""
