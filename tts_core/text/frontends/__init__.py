"""The front ends that turn text into tokens: phonemes, pinyin and subwords, with stand-ins for unknown symbols."""
