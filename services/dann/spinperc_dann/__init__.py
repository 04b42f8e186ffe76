"""The domain-adversarial network: training, evaluation and serving."""
