"""What people ask of embeddings: labels, look-alikes, missing links and anomalies."""
