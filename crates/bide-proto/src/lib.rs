//! HTTP/1.1 as a state machine with no I/O, for the Bide server.
