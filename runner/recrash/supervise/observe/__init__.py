"""Gathers what an attempt's processes print, use and leave behind as they die."""
