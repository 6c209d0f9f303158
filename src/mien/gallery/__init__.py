"""Enrolment, scanning, labels, search and export."""
