//! The gRPC API, generated from `proto/`.
