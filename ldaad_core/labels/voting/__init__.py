"""Stage 2: out-of-fold class votes."""
