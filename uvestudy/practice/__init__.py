"""The practice study: drawn faces and scripted answers for trying every role."""
