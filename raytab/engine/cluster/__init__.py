"""Running work on Ray. This file imports nothing, since Ray reads its environment on import."""
