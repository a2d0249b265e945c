//! An HTTP/1.1 server whose handlers wait in straight-line code, without async.
