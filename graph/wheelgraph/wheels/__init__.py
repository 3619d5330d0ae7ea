"""Wheels as files: edit, graft, repair, audit and compare them, for any architecture."""
