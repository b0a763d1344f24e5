"""Operations on scores: events, clusters, comparison, downsampling. Imports no torch."""
