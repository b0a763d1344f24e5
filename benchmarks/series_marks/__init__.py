"""The effect of marks on public series, with an ablation of each part."""
