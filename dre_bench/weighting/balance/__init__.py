"""Diagnostics of how well weights balance two samples: statistics, warnings, text and a page."""
