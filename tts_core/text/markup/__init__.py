"""What a text says besides its words: SSML, layout and lexicons."""
