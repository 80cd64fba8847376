"""Tables, figures, methods text and exports."""
