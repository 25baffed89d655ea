"""Get trials done, in this process, in workers or on a cluster."""
