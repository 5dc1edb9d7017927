"""How faithful and useful a synthetic table is. None of this decides a verdict."""
