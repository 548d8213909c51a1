"""Reading a model by its path or hub name, whether tts-core or another project trained it."""
