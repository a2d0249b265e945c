//! The machine's behaviour, through its public API.

mod bodies;
mod fields;
mod heads;
mod properties;
mod refusals;
mod responses;
mod support;
mod timeouts;
mod transcript;
