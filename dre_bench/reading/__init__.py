"""Users' files and frames, as tables whose cells are taken as they are."""
