"""Statistics of the risks: how much more often an attacker succeeds on members than on non-members."""
