"""Folders of photographs, and the features that a pretrained network sees in them."""
