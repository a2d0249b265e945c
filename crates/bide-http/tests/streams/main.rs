//! Server-sent events and WebSocket, on the test host.

mod sse;
#[cfg(feature = "websocket")]
mod websocket;
