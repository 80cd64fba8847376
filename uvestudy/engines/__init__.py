"""What turns an image into an Assessment."""
