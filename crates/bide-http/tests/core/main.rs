//! The server's rules, shown on the test host.

mod bodies;
mod closing;
mod consumers;
mod departures;
mod drain;
mod errors;
mod fairness;
mod holds;
mod hooks;
mod http;
mod layers;
mod observing;
mod pulling;
mod saving;
mod streams;
mod support;
mod timeouts;
mod upgrades;
mod waits;
