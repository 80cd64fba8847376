"""Pages and routes. They stay thin: every rule lives in a layer below."""
