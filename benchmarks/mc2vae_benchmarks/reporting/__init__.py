"""Tables and pictures, drawn from saved results alone."""
