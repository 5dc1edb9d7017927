"""Where the work runs and is kept. This is the only package that imports Ray, and it does so lazily."""
