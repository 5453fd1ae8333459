"""Notes on images, as the ledger keys them."""

from schemas.identified import ImageNote
from stores.ledger.image_notes import WHOLE, NoteRow
from stores.vault import Vault


def row_of(vault: Vault, note: ImageNote) -> NoteRow:
    frame = WHOLE if note.frame is None else note.frame
    return NoteRow(vault.key("study", note.study_uid), vault.key("noted", note.sop_uid), frame, note.remark)
