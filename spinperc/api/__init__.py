"""The functions that `import spinperc` offers, one module for each stage."""
