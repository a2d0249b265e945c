//! The layers that most services need.
//!
//! Needs the `middleware` feature, which is on by default.
//!
//! Each works alike whether the route answers at once, waits, reads a body or holds. Only
//! [`Auth`] with a verifier that may wait, and compression of a large or streamed body, take a
//! coroutine. The first layer registered is the outermost, and this order suits most services:
//!
//! ```
//! # #[cfg(feature = "router")] {
//! use std::time::Duration;
//! use bide_http::Router;
//! use bide_http::middleware::{AccessLog, Auth, BodyCap, Cors, RequestIds, Timeout, TrustedProxies};
//!
//! let mut app = Router::new();
//! app.layer(AccessLog::new());
//! app.layer(TrustedProxies::x_forwarded(["10.0.0.0/8"])?);
//! app.layer(RequestIds::new());
//! app.layer(Cors::origins(["https://app.example.com"])?);
//! app.layer(Timeout::new(Duration::from_secs(30)));
//! app.layer(BodyCap::new(1 << 20));
//! app.layer(Auth::bearer_token("api", "a long random secret")?);
//! # }
//! # Ok::<(), bide_http::middleware::InvalidSetting>(())
//! ```

mod access_log;
mod auth;
#[cfg(any(feature = "brotli", feature = "gzip", feature = "zstd"))]
mod compression;
mod cors;
mod limits;
mod proxies;
mod request_id;
mod setting;
mod vary;

pub use self::access_log::{Access, AccessLog};
pub use self::auth::{Auth, constant_time_eq};
#[cfg(any(feature = "brotli", feature = "gzip", feature = "zstd"))]
pub use self::compression::{Compression, Effort};
pub use self::cors::Cors;
pub use self::limits::{BodyCap, Timeout};
pub use self::proxies::{ClientInfo, TrustedProxies};
pub use self::request_id::{RequestId, RequestIds};
pub use self::setting::InvalidSetting;
