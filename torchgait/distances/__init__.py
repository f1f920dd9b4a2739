"""Distances between sequences and between vectors."""
