"""Families that release 0.1.0 wrote or shipped import the name from here."""

from recqual.core.config.family import Family as Family
