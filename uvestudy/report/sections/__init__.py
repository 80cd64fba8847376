"""The sections of a report. Those made from one table are what the `stats` commands print for that table."""
