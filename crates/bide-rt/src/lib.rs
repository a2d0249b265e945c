//! Coroutines, waits, timers and thread pools for the Bide server.
