"""`fit`, `score` and `scan` on folders of photographs."""
