"""Read what earlier releases wrote. `verifying.earlier_formats` checks their tables."""
