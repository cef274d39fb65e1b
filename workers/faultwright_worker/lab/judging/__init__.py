"""Has the referee judge the captures of a phase, and grades what it says."""
