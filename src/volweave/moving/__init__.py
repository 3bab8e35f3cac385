"""From one fitted surface to the next: updates, marks and what-ifs."""
