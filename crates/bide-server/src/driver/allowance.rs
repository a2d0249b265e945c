//! How often one connection's turn may call the program's code: to handle a request, or to produce
//! a piece.

use std::time::Duration;

use bide_proto::Millis;
use bide_rt::embed::Runtime;

const MAX_CALLS: usize = 64;

/// Calls that are slow get fewer. The clock is read only this often, and not at all for a lone
/// request, because a reading costs a sixth of a fast call.
const CALLS_BETWEEN_READINGS: usize = 8;
const MAX_TIME: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(super) struct Allowance {
    calls: usize,
    until: Millis,
}

impl Allowance {
    /// Takes one more call, if there is one left.
    #[inline]
    pub(super) fn take(&mut self, runtime: &Runtime) -> bool {
        if self.calls == 1 {
            self.until = runtime.after(MAX_TIME);
        } else if self.calls > 0
            && self.calls.is_multiple_of(CALLS_BETWEEN_READINGS)
            && (self.calls == MAX_CALLS || runtime.after(Duration::ZERO) > self.until)
        {
            return false;
        }
        self.calls += 1;
        true
    }
}
