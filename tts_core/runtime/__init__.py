"""Running torch: devices, ranks, threads and compiling."""
