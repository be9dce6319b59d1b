"""Read accelerogram files and compute their intensity measures."""
