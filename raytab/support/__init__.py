"""What every layer uses: errors, settings, seeds, devices, plug-ins and folders."""
