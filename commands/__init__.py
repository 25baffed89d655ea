"""The public functions of `occbench`, each in a file of its name."""
