//! The settings: one table gives each its default, its builder method and its variable.

use std::ffi::OsString;
use std::io;
use std::time::Duration;

use bide_proto::{Limits, Millis};
use bide_rt::embed::Settings;

use crate::driver::MAX_CONNECTIONS;
use crate::{ServeError, Server, sys};

const PREFIX: &str = "BIDE_HTTP_";

macro_rules! settings {
    ($($(#[doc = $doc:literal])+ $name:ident($argument:ty) -> $stored:ty = $default:expr, $parse:expr, $valid:expr;)+) => {
        #[derive(Debug, Clone)]
        pub(crate) struct Config {
            $(pub(crate) $name: $stored,)+
        }

        impl Default for Config {
            fn default() -> Self {
                Self { $($name: $default,)+ }
            }
        }

        impl Config {
            /// Sets the setting called `name` from `text`. False if there is none of that name.
            fn set(&mut self, name: &str, text: &str) -> Result<bool, &'static str> {
                match name {
                    $(stringify!($name) => {
                        self.$name = $parse(text)?;
                        $valid(&self.$name)?;
                    })+
                    _ => return Ok(false),
                }
                Ok(true)
            }

            /// Checks the values that the builder was given.
            pub(crate) fn check(&self) -> Result<(), ServeError> {
                $($valid(&self.$name).map_err(|expected| ServeError::BadSetting {
                    name: stringify!($name).to_owned(),
                    value: format!("{:?}", self.$name),
                    expected,
                })?;)+
                Ok(())
            }
        }

        /// Each setting is also read by [`from_env`](Self::from_env), from `BIDE_HTTP_` and its name
        /// in capitals.
        impl Server {
            $(
                $(#[doc = $doc])+
                #[must_use]
                pub fn $name(mut self, $name: $argument) -> Self {
                    self.config.$name = $name.into();
                    self
                }
            )+
        }
    };
}

settings! {
    /// The address or name to listen on. Default: `127.0.0.1`. `0.0.0.0` is every IPv4 address, and
    /// `::` every address.
    host(&str) -> String = "127.0.0.1".to_owned(), host, any;
    /// The port to listen on. Default: 8080. With 0, the system chooses one.
    port(u16) -> u16 = 8080, port, any;
    /// The most that a request's head, or its trailers, may take. Default: 16 KiB. More is a 431.
    max_head_bytes(usize) -> usize = Limits::default().max_head_bytes, size, head_size;
    /// The longest request target. Default: 8 KiB. A longer one is a 414.
    max_target_bytes(usize) -> usize = Limits::default().max_target_bytes, size, positive;
    /// The most headers, or trailers, in a request. Default: 100. More is a 431.
    max_headers(usize) -> usize = Limits::default().max_headers, count, positive;
    /// The largest request body. Default: 32 MiB. A larger one is a 413.
    max_body_bytes(u64) -> u64 = Limits::default().max_body_bytes, size, any;
    /// The time for a whole head to arrive, and for a TLS handshake. Default: 30 s.
    head_timeout(Duration) -> Duration = Duration::from_millis(Limits::default().head_timeout), duration, positive;
    /// How long a connection may sit between requests. Default: 75 s.
    idle_timeout(Duration) -> Duration = Duration::from_millis(Limits::default().idle_timeout), duration, positive;
    /// How long a body that is being waited for, or a write, may make no progress. Default: 60 s.
    stall_timeout(Duration) -> Duration = Duration::from_millis(Limits::default().stall_timeout), duration, positive;
    /// The bytes a second below which a transfer counts as stalling. Default: 256. 0 turns it off.
    min_transfer_rate(u64) -> u64 = Limits::default().min_transfer_rate, size, any;
    /// How long input is discarded after a response that closes. Default: 5 s.
    linger_timeout(Duration) -> Duration = Duration::from_millis(Limits::default().linger_timeout), duration, any;
    /// How long a drain lets requests run before it ends their waits. Default: 10 s.
    drain_timeout(Duration) -> Duration = Duration::from_secs(10), duration, any;
    /// How long the loop may stand still before `loop-stalled` is logged. Default: 1 s.
    loop_stall_warning(Duration) -> Duration = Duration::from_secs(1), duration, positive;
    /// The most connections open at once; further ones stay in the kernel's queue. Default: seven
    /// eighths of the process's descriptor limit.
    max_connections(usize) -> Option<usize> = None, some_count, some_positive;
    /// The most coroutines on each loop at once; a further one is a 503. Default: what the
    /// process's limits on memory mappings allow.
    max_waiters(usize) -> Option<usize> = None, some_count, some_positive;
    /// The size of a coroutine's stack, of which only the pages in use take memory. Default:
    /// 512 KiB, or 2 MiB with debug assertions.
    stack_bytes(usize) -> usize = Settings::default().stack_bytes, size, stack_size;
    /// The most threads that each loop resolves names on.
    resolver_threads(usize) -> usize = Settings::default().resolver_threads, count, positive;
    /// The most threads that each loop runs `blocking` jobs on.
    blocking_threads(usize) -> usize = Settings::default().blocking_threads, count, positive;
    /// The most `blocking` jobs that each loop queues; further callers wait.
    blocking_queue(usize) -> usize = Settings::default().blocking_queue, count, positive;
}

impl Config {
    /// Applies the `BIDE_HTTP_*` among `variables`, and returns those that name no setting.
    pub(crate) fn read(
        &mut self,
        variables: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<Vec<String>, ServeError> {
        let mut unknown = Vec::new();
        for (variable, value) in variables {
            let (variable, value) = (variable.to_string_lossy(), value.to_string_lossy());
            // Templates and compose files leave a variable empty to say that it is not set.
            let Some(name) = variable
                .strip_prefix(PREFIX)
                .filter(|_| !value.trim().is_empty())
            else {
                continue;
            };
            let known = self
                .set(&name.to_lowercase(), value.trim())
                .map_err(|expected| ServeError::BadSetting {
                    name: variable.to_string(),
                    value: format!("{value:?}"),
                    expected,
                })?;
            if !known {
                unknown.push(variable.into_owned());
            }
        }
        Ok(unknown)
    }

    pub(crate) fn limits(&self) -> Limits {
        let millis = |time: Duration| {
            Millis::try_from(time.as_micros().div_ceil(1000)).unwrap_or(Millis::MAX)
        };
        Limits {
            max_head_bytes: self.max_head_bytes,
            max_target_bytes: self.max_target_bytes,
            max_headers: self.max_headers,
            max_body_bytes: self.max_body_bytes,
            head_timeout: millis(self.head_timeout),
            idle_timeout: millis(self.idle_timeout),
            stall_timeout: millis(self.stall_timeout),
            min_transfer_rate: self.min_transfer_rate,
            linger_timeout: millis(self.linger_timeout),
        }
    }

    pub(crate) fn runtime(&self, simulated: bool) -> Settings {
        Settings {
            stack_bytes: self.stack_bytes,
            max_waiters: self.max_waiters,
            resolver_threads: self.resolver_threads,
            blocking_threads: self.blocking_threads,
            blocking_queue: self.blocking_queue,
            simulated,
        }
    }

    pub(crate) fn connection_cap(&self) -> io::Result<usize> {
        let cap = match self.max_connections {
            Some(cap) => cap,
            // The rest are for handlers' files and outbound connections.
            None => sys::descriptor_limit()? / 8 * 7,
        };
        Ok(cap.clamp(1, MAX_CONNECTIONS - 1))
    }
}

/// A value, or what was expected in its place.
type Parsed<T> = Result<T, &'static str>;

fn host(text: &str) -> Parsed<String> {
    let bare = text
        .strip_prefix('[')
        .and_then(|text| text.strip_suffix(']'))
        .unwrap_or(text);
    let is_name = bare
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
    let without_zone = bare.split('%').next().unwrap_or(bare);
    if is_name || without_zone.parse::<std::net::Ipv6Addr>().is_ok() {
        Ok(bare.to_owned())
    } else {
        Err("an address or a name with no scheme or port, such as 0.0.0.0, :: or localhost")
    }
}

fn port(text: &str) -> Parsed<u16> {
    text.parse().or(Err("a port from 0 to 65535"))
}

fn count(text: &str) -> Parsed<usize> {
    text.replace('_', "").parse().or(Err("a whole number"))
}

fn some_count(text: &str) -> Parsed<Option<usize>> {
    count(text).map(Some)
}

fn size<T: TryFrom<u64>>(text: &str) -> Parsed<T> {
    let bytes = quantity(text, |unit| match unit {
        "" | "b" => Some(1),
        "kb" => Some(1000),
        "mb" => Some(1000 * 1000),
        "gb" => Some(1000 * 1000 * 1000),
        "k" | "ki" | "kib" => Some(1 << 10),
        "m" | "mi" | "mib" => Some(1 << 20),
        "g" | "gi" | "gib" => Some(1 << 30),
        "t" | "ti" | "tib" => Some(1 << 40),
        _ => None,
    });
    bytes
        .and_then(|bytes| bytes.try_into().ok())
        .ok_or("a size, such as 65536, 64KiB or 32MiB")
}

/// A bare number is refused, since half of its writers mean seconds and half milliseconds.
fn duration(text: &str) -> Parsed<Duration> {
    let millis = quantity(text, |unit| match unit {
        "" if text == "0" => Some(0),
        "ms" => Some(1),
        "s" | "sec" => Some(1000),
        "m" | "min" => Some(60 * 1000),
        "h" => Some(60 * 60 * 1000),
        _ => None,
    });
    millis
        .map(Duration::from_millis)
        .ok_or("a time with its unit, such as 500ms, 30s or 2m")
}

/// A number, perhaps with a fraction, times the `scale` of the unit that follows it.
fn quantity(text: &str, scale: impl FnOnce(&str) -> Option<u64>) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let (number, scale) = (number.trim().replace('_', ""), scale(&unit.to_lowercase())?);
    match number.parse::<u64>() {
        Ok(whole) => whole.checked_mul(scale),
        Err(_) if scale == 1 => None,
        Err(_) => number
            .parse::<f64>()
            .ok()
            .filter(|number| *number >= 0.0)
            .map(|number| (number * scale as f64).round() as u64),
    }
}

fn any<T>(_: &T) -> Parsed<()> {
    Ok(())
}

fn positive<T: Default + PartialEq>(value: &T) -> Parsed<()> {
    if *value == T::default() {
        Err("more than zero")
    } else {
        Ok(())
    }
}

fn some_positive(value: &Option<usize>) -> Parsed<()> {
    value.as_ref().map_or(Ok(()), positive)
}

fn head_size(bytes: &usize) -> Parsed<()> {
    if (64..=1 << 30).contains(bytes) {
        Ok(())
    } else {
        Err("a size from 64 bytes to 1GiB")
    }
}

fn stack_size(bytes: &usize) -> Parsed<()> {
    if (32 << 10..=1 << 30).contains(bytes) {
        Ok(())
    } else {
        Err("a size from 32KiB to 1GiB")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(variable: &str, value: &str) -> Result<Config, ServeError> {
        let mut config = Config::default();
        let unknown = config.read([(format!("{PREFIX}{variable}").into(), value.into())])?;
        assert_eq!(unknown, [""; 0]);
        Ok(config)
    }

    #[test]
    fn the_defaults_are_the_documented_ones() {
        let config = Config::default();
        assert_eq!((config.host.as_str(), config.port), ("127.0.0.1", 8080));
        assert_eq!(
            (config.max_head_bytes, config.max_target_bytes),
            (16 << 10, 8 << 10)
        );
        assert_eq!(
            (
                config.max_headers,
                config.max_body_bytes,
                config.min_transfer_rate
            ),
            (100, 32 << 20, 256)
        );
        let times = [
            config.head_timeout,
            config.idle_timeout,
            config.stall_timeout,
            config.linger_timeout,
            config.drain_timeout,
        ];
        assert_eq!(times.map(|time| time.as_secs()), [30, 75, 60, 5, 10]);
        assert_eq!(
            (
                config.resolver_threads,
                config.blocking_threads,
                config.blocking_queue
            ),
            (8, 32, 1024)
        );
        config.check().unwrap();
    }

    #[test]
    fn sizes_are_read_as_people_write_them() {
        for (text, bytes) in [
            ("1024", 1024),
            (" 1_000 ", 1000),
            ("64k", 64 << 10),
            ("32 MiB", 32 << 20),
            ("2MB", 2_000_000),
            ("1.5Gi", 3 << 29),
        ] {
            assert_eq!(
                read("MAX_BODY_BYTES", text).unwrap().max_body_bytes,
                bytes,
                "{text}"
            );
        }
        for text in [
            "-1",
            "1.5",
            "1,000",
            "1e6",
            "MiB",
            "99999999999TiB",
            "-1.5k",
        ] {
            assert!(read("MAX_BODY_BYTES", text).is_err(), "{text}");
        }
    }

    #[test]
    fn times_need_their_unit() {
        for (text, millis) in [
            ("250ms", 250),
            ("30s", 30_000),
            ("0.5 s", 500),
            ("2m", 120_000),
            ("1H", 3_600_000),
            ("0", 0),
        ] {
            assert_eq!(
                read("DRAIN_TIMEOUT", text)
                    .unwrap()
                    .drain_timeout
                    .as_millis(),
                millis,
                "{text}"
            );
        }
        let error = read("DRAIN_TIMEOUT", "30").unwrap_err().to_string();
        assert_eq!(
            error,
            r#"BIDE_HTTP_DRAIN_TIMEOUT is "30", and must be a time with its unit, such as 500ms, 30s or 2m"#
        );
    }

    #[test]
    fn hosts_are_names_or_addresses() {
        for (text, host) in [
            ("localhost", "localhost"),
            ("0.0.0.0", "0.0.0.0"),
            ("::", "::"),
            ("[::1]", "::1"),
        ] {
            assert_eq!(read("HOST", text).unwrap().host, host);
        }
        assert!(read("HOST", "localhost:80").is_err());
    }

    #[test]
    fn an_empty_variable_is_not_set() {
        assert_eq!(read("PORT", "").unwrap().port, 8080);
    }
}
