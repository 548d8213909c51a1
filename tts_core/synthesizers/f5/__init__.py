"""Speaking with F5: prompts, timing plans, and the synthesizer that samples them."""
