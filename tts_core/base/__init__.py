"""What every other package builds on: flags, errors, files, logs, devices, ranks and compiling."""
