"""The correlation of residuals between periods and between sites, compared with OpenQuake's models."""
