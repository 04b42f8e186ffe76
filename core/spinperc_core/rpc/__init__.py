"""gRPC plumbing, written once for all services and their clients."""
