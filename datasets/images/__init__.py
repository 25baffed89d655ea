"""Folders of photographs, and a pretrained network's features for them."""
