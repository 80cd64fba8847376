"""Running a study on a Space or a lab server."""
