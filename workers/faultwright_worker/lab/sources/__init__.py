"""Where the captures of a run come from: the live substrate, or the recording of an earlier run."""
