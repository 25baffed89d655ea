extends: audit-kdd-standardised
title: KDD with standardised columns and equal classes
description: The two changes of audit-kdd-standardised and audit-kdd-balanced together.
metric: balanced_macro_f1
