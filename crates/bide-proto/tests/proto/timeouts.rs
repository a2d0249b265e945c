//! Deadlines, on a clock that the tests move.

use bide_proto::Refusal::{BodyStalled, HeadTimeout};
use bide_proto::{Connection, Limits, Millis, Timeout};

use crate::support::{CHUNKED, Driver, GET, post};

impl Driver {
    /// A connection that answered a request at 1 s.
    fn used() -> Self {
        let mut driver = Self::after(GET);
        driver.at(1_000).send_whole(200, "");
        driver
    }

    /// A connection that has waited for a large body since 0 s.
    fn uploading() -> Self {
        let mut driver = Self::after(&post("Content-Length: 30000000"));
        driver.want_body(true);
        driver
    }

    #[track_caller]
    fn at(&mut self, now: Millis) -> &mut Self {
        assert_eq!(self.connection.expire(now, &self.limits), None, "at {now}");
        self.now = now;
        self
    }

    fn want_body(&mut self, wanted: bool) {
        self.connection.want_body(wanted, self.now, &self.limits);
    }

    fn wrote(&mut self, bytes: usize, blocked: bool) {
        self.connection
            .wrote(bytes, blocked, self.now, &self.limits);
    }

    fn deadline(&self) -> Option<Millis> {
        self.connection.deadline(&self.limits)
    }

    #[track_caller]
    fn assert_expires(&mut self, due: Millis, timeout: Timeout) {
        assert_eq!(self.at(due - 1).deadline(), Some(due));
        assert_eq!(self.connection.expire(due, &self.limits), Some(timeout));
        assert_eq!(self.deadline(), None);
        assert_eq!(
            self.connection.is_closing(),
            !matches!(timeout, Timeout::Refused(_))
        );
        assert!(self.is_paused());
    }
}

#[test]
fn a_never_used_connection_closes_quietly_at_the_head_timeout() {
    Driver::new().assert_expires(30_000, Timeout::Idle);
}

#[test]
fn the_first_head_is_timed_from_the_start_of_the_connection() {
    let mut driver = Driver::new();
    driver.at(5_000).wrote(100, true);
    driver.at(6_000).wrote(100, false);
    driver.at(20_000).feed("GET").unwrap();
    assert!(!driver.connection.is_idle());
    driver.assert_expires(30_000, Timeout::Refused(HeadTimeout));
}

#[test]
fn a_later_head_is_timed_from_its_first_byte_however_it_trickles() {
    let mut driver = Driver::used();
    driver.at(70_000).feed("G").unwrap();
    driver.at(99_000).feed("ET / HTTP/1.1\r\n").unwrap();
    driver.assert_expires(100_000, Timeout::Refused(HeadTimeout));
    driver.send_whole(408, "");
    assert!(driver.connection.is_closing());
}

#[test]
fn an_idle_connection_is_timed_from_its_last_response() {
    Driver::used().assert_expires(76_000, Timeout::Idle);
}

#[test]
fn blank_lines_neither_extend_idleness_nor_end_it() {
    let mut driver = Driver::used();
    driver.at(2_000).feed("\r\n").unwrap();
    driver.at(70_000).feed("\r\n\r").unwrap();
    assert!(driver.connection.is_idle());
    driver.assert_expires(76_000, Timeout::Idle);
}

#[test]
fn a_handler_may_take_any_time() {
    let mut driver = Driver::after(GET);
    driver.want_body(true);
    assert_eq!(driver.deadline(), None);
    driver.send_head(200, None);
    driver.wrote(100, false);
    assert_eq!(driver.deadline(), None);
}

#[test]
fn a_body_is_timed_only_while_it_is_wanted() {
    let mut driver = Driver::after(CHUNKED);
    assert_eq!(driver.deadline(), None);
    driver.at(100_000).want_body(true);
    driver.at(110_000).want_body(true);
    driver.at(120_000).want_body(false);
    driver.at(130_000).want_body(false);
    assert_eq!(driver.deadline(), None);
    driver.at(500_000).want_body(true);
    driver.assert_expires(540_000, Timeout::Refused(BodyStalled));
}

#[test]
fn a_burst_buys_no_later_stall() {
    let mut driver = Driver::uploading();
    driver.at(10_000).feed(&"x".repeat(1_000_000)).unwrap();
    driver.assert_expires(70_000, Timeout::Refused(BodyStalled));
}

#[test]
fn a_body_at_half_the_minimum_rate_lasts_twice_the_stall_timeout() {
    let mut driver = Driver::uploading();
    for second in 1..=118 {
        driver.at(second * 1_000).feed(&"x".repeat(128)).unwrap();
    }
    driver.assert_expires(119_000, Timeout::Refused(BodyStalled));
}

#[test]
fn single_bytes_earn_their_fraction_of_a_millisecond() {
    let mut driver = Driver::uploading();
    driver.limits.min_transfer_rate = 4_000;
    driver.at(50_000);
    for _ in 0..400 {
        driver.feed("x").unwrap();
    }
    assert_eq!(driver.deadline(), Some(60_100));
}

#[test]
fn bytes_that_arrive_between_waits_earn_too() {
    let mut driver = Driver::uploading();
    for second in 1..1_000 {
        driver.at(second * 1_000).want_body(false);
        driver.feed(&"x".repeat(256)).unwrap();
        driver.want_body(true);
    }
    assert_eq!(driver.deadline(), Some(999_000 + 60_000));
}

#[test]
fn with_no_minimum_rate_any_byte_ends_a_stall() {
    let mut driver = Driver::uploading();
    driver.limits.min_transfer_rate = 0;
    driver.at(59_000).feed("x").unwrap();
    driver.at(60_000).feed("").unwrap();
    driver.assert_expires(119_000, Timeout::Refused(BodyStalled));
}

#[test]
fn trailers_cannot_trickle_for_ever() {
    let mut driver = Driver::after(&format!("{CHUNKED}0\r\nA: "));
    driver.want_body(true);
    driver.at(59_000).feed("b").unwrap();
    driver.assert_expires(60_000, Timeout::Refused(BodyStalled));
}

#[test]
fn a_client_that_stops_reading_times_out_even_when_closing() {
    let mut driver = Driver::after(&post("Connection: close"));
    driver.send_whole(200, "");
    driver.at(1_000).wrote(1_000_000, true);
    driver.at(30_000).wrote(0, true);
    driver.assert_expires(61_000, Timeout::Write);
}

#[test]
fn a_client_that_reads_a_trickle_times_out_across_blocks() {
    let mut driver = Driver::after(GET);
    driver.send_head(200, None);
    driver.wrote(0, true);
    driver.at(40_000).wrote(256, false);
    driver.at(50_000).wrote(0, true);
    driver.assert_expires(71_000, Timeout::Write);
}

#[test]
fn a_slow_download_is_not_idle() {
    for (next, due, timeout) in [
        ("", 575_000, Timeout::Idle),
        ("GET", 530_000, Timeout::Refused(HeadTimeout)),
    ] {
        let mut driver = Driver::used();
        driver.feed(next).unwrap();
        driver.wrote(0, true);
        for step in 1..=10 {
            driver.at(step * 50_000).wrote(50_000, step < 10);
        }
        driver.at(510_000).wrote(0, false);
        driver.assert_expires(due, timeout);
    }
}

#[test]
fn the_earlier_of_a_body_and_a_write_deadline_comes_first() {
    let mut driver = Driver::uploading();
    driver.at(1_000).wrote(0, true);
    let timeout = driver.connection.expire(60_000, &driver.limits);
    assert_eq!(timeout, Some(Timeout::Refused(BodyStalled)));
    driver.assert_expires(61_000, Timeout::Write);
}

#[test]
fn lingering_is_bounded_whatever_arrives() {
    let mut driver = Driver::used();
    driver.connection.linger(2_000);
    driver.at(6_000).feed(GET).unwrap();
    driver.connection.close();
    driver.connection.linger(6_000);
    driver.assert_expires(7_000, Timeout::Linger);
}

#[test]
fn the_longest_timeouts_do_not_wrap() {
    let limits = Limits {
        head_timeout: Millis::MAX,
        ..Limits::default()
    };
    assert_eq!(Connection::new(5).deadline(&limits), Some(Millis::MAX));
    assert_eq!(
        Connection::new(Millis::MAX).deadline(&Limits::default()),
        Some(Millis::MAX)
    );
}
