"""What others send: DICOM, DICOMweb, HL7 and FHIR. Nothing is acknowledged before it is durable."""

import logging

# These log identifiers, UIDs and URLs. Radkin says what went wrong in its own words.
for _name in ("pynetdicom", "urllib3", "python_multipart"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)
