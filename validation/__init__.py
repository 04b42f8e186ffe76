"""`make validate`: how often the errors of whole studies cover known answers."""
