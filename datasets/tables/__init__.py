"""Read a user's table: from a file, to cells, to the columns that a detector sees."""
