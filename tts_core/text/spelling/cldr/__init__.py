"""One set of rules for every language but English and Chinese, from the Unicode CLDR and a table for each."""
