"""Synthesis with F5: prompt preparation, duration planning and sampling."""
