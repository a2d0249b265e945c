//! The stock layers, and the helpers on requests and responses, on the test host.

#![cfg(feature = "middleware")]

mod access_log;
mod auth;
#[cfg(any(feature = "brotli", feature = "gzip", feature = "zstd"))]
mod compression;
mod cookies;
mod cors;
mod forms;
#[cfg(feature = "json")]
mod json;
mod limits;
mod proxies;
mod redirects;
mod request_id;
mod support;
#[cfg(all(feature = "gzip", feature = "router", feature = "static"))]
mod together;
