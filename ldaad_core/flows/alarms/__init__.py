"""False-alarm use cases: train, mark, fine-tune, append and export."""
