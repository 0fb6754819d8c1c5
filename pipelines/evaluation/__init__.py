"""Scores folders of results, Limner's or another tool's."""
