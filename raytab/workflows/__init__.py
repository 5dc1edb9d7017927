"""The jobs. Each reads top to bottom as the protocol it runs."""
