"""Running a model over a season's cards, and writing what it found."""
