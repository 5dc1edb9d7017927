"""Reading users' files into one schema, and writing tables out."""
