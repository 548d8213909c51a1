"""Tacotron with stepwise monotonic attention (Wang et al., 2017; He et al., 2019)."""
