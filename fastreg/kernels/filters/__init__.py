"""Filters of a spectrum: their condition numbers, risks and stopping rules."""
