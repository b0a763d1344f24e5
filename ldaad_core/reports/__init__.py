"""Figures, result sections and the HTML report, without Streamlit."""
