"""Generators of random programs, each of which means in a kernel just what it means in plain Python."""
