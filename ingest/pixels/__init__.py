"""Key images: choosing frames, decoding them, masking burned-in text and rendering."""
