"""What every other package builds on: flags, errors, files and logs."""
