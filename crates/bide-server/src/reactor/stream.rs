//! A connected socket, TCP or Unix, plain or TLS, as the driver's transport.

use std::io::{self, IoSlice, Read, Write};
use std::net::Shutdown;
use std::time::Duration;

use socket2::Socket;

#[cfg(feature = "tls")]
use super::tls::Session;
use crate::driver::transport::Transport;
use crate::{Listener, sys};

pub(super) struct Stream {
    wire: Wire,
    #[cfg(feature = "tls")]
    session: Option<Box<Session>>,
}

impl Stream {
    #[cfg_attr(not(feature = "tls"), expect(unused_variables))]
    pub(super) fn new(socket: Socket, listener: &Listener) -> io::Result<Self> {
        Ok(Self {
            wire: Wire(socket),
            #[cfg(feature = "tls")]
            session: listener.tls.as_ref().map(Session::new).transpose()?,
        })
    }

    #[cfg_attr(not(feature = "tls"), expect(unused_variables))]
    pub(super) fn is_secure(listener: &Listener) -> bool {
        #[cfg(feature = "tls")]
        return listener.tls.is_some();
        #[cfg(not(feature = "tls"))]
        false
    }
}

impl Transport for Stream {
    #[inline]
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        #[cfg(feature = "tls")]
        if let Some(session) = &mut self.session {
            return session.read(&mut self.wire, buf);
        }
        self.wire.read(buf)
    }

    #[cfg(feature = "tls")]
    #[inline]
    fn has_more(&self) -> bool {
        self.session.as_deref().is_some_and(Session::has_more)
    }

    #[inline]
    fn write(&mut self, slices: &[IoSlice<'_>], more: bool) -> io::Result<usize> {
        #[cfg(feature = "tls")]
        if let Some(session) = &mut self.session {
            return session.write(&mut self.wire, slices);
        }
        self.wire
            .send(slices, if more { sys::MORE_TO_COME } else { 0 })
    }

    fn bare_socket(&self) -> Option<&Socket> {
        #[cfg(feature = "tls")]
        if self.session.is_some() {
            return None;
        }
        Some(&self.wire.0)
    }

    #[inline]
    fn flush(&mut self) -> io::Result<()> {
        #[cfg(feature = "tls")]
        if let Some(session) = &mut self.session {
            return session.flush(&mut self.wire);
        }
        Ok(())
    }

    #[cfg(feature = "tls")]
    #[inline]
    fn take_sent(&mut self) -> Option<usize> {
        self.session.as_deref_mut().map(Session::take_sent)
    }

    fn shut_down(&mut self) -> io::Result<()> {
        #[cfg(feature = "tls")]
        if let Some(session) = &mut self.session {
            session.close(&mut self.wire)?;
            // What comes in from here on is discarded, and need not be decrypted first.
            self.session = None;
        }
        self.wire.0.shutdown(Shutdown::Write)
    }

    fn reset(&mut self) {
        // It fails if the connection is gone already, which is as good.
        let _ = self.wire.0.set_linger(Some(Duration::ZERO));
    }
}

/// The socket itself. It does not block, so a signal cannot interrupt its calls.
pub(super) struct Wire(Socket);

impl Wire {
    #[inline]
    fn send(&self, slices: &[IoSlice<'_>], flags: libc::c_int) -> io::Result<usize> {
        match slices {
            [only] => sys::send(&self.0, only, flags | sys::NO_SIGPIPE),
            _ => self
                .0
                .send_vectored_with_flags(slices, flags | sys::NO_SIGPIPE),
        }
    }
}

impl Read for Wire {
    #[inline]
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        sys::receive(&self.0, buf)
    }
}

impl Write for Wire {
    fn write(&mut self, buf: &[u8]) -> io::Result<usize> {
        self.send(&[IoSlice::new(buf)], 0)
    }

    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        self.send(slices, 0)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
