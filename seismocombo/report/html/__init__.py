"""What every section is rendered with: embedded images, tables, and the page templates."""
