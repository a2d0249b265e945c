//! Black-box tests of Bide, and its reference server.
