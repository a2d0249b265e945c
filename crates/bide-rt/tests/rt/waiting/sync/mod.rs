use std::error::Error;
use std::iter;

use bide_rt::WaitError;

use super::STACK;

mod channels;
mod locks;
mod rules;
mod topics;

/// The failed wait that a walk of the sources finds, as a server's would.
pub(super) fn wait_error_in(error: &(dyn Error + 'static)) -> Option<WaitError> {
    iter::successors(Some(error), |&error| error.source())
        .find_map(|error| error.downcast_ref().copied())
}
