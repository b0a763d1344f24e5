"""The detector's quality on public series, with an ablation of each part."""
