"""What the services and the flows share: packed lattices, the store and gRPC plumbing."""
