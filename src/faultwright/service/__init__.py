"""What the API and the control worker do: submit, cancel, place and expire runs."""
