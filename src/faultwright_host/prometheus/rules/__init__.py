"""The user's rules: their files, and what each rule reads."""
