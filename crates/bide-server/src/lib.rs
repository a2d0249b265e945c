//! The reactor, requests and responses of the Bide server.
