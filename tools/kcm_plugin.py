"""Kernel Contraction Matching (de Melo Costa and others, 2026) as a baseline. Needs kar-kcm."""

from karkcm import KCM

from occbench.detectors import register


@register("kcm")
class PublishedKCM(KCM):
    """KCM with its authors' defaults. Only its ROC-AUC means anything under mean-std."""
