"""Analyses of the IR. Each gives a table, and changes nothing."""
