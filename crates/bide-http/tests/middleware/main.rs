//! The stock layers, and the helpers on requests and responses, on the test host.

mod cookies;
mod forms;
#[cfg(feature = "json")]
mod json;
mod redirects;
