"""What a review changed, and the runs that measure it: compare, evaluate and predict."""
