"""A spec as an HS3 file, in the dialect that ROOT 6.40 reads."""
