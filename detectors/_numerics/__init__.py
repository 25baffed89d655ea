"""Fast work on rows: hashing, blocks, products and neighbours."""
