"""What to change in a release that leaks: changes are chosen on some people, and confirmed on the others."""
