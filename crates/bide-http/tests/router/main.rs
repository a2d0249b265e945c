//! The router, layers and the host mux, on the test host.

mod allocations;
mod building;
mod hosts;
mod layers;
mod matching;
mod misses;
mod mounts;
mod naive;
mod support;
mod waiting_layers;
