//! The classes of `io::Error`.

use std::env::consts::{FAMILY, OS};
use std::error::Error;
use std::io::{self, ErrorKind};

use super::delegate::impl_transient;
use super::probe::{Matcher, Probe, run_probe};
use crate::model::class::Class;
use crate::model::verdict::Verdict;

impl_transient! {
    /// A connection that was never made is `Transient`; one that broke or timed out is `Uncertain`.
    /// If the payload is an error that this library classifies, its class applies.
    io::Error => classify_error
}

pub(super) const CANNOT_CONNECT: Verdict =
    Verdict::new(Class::Transient).with_category("CannotConnect");
pub(super) const CONNECTION_LOST: Verdict =
    Verdict::new(Class::Uncertain).with_category("ConnectionLost");

/// The foreign payloads. This library's own errors answer the probe.
const PAYLOAD_MATCHERS: &[Matcher] = &[
    #[cfg(feature = "redis")]
    super::matcher::classify_as::<redis::RedisError>,
    #[cfg(feature = "reqwest")]
    super::matcher::classify_as::<reqwest::Error>,
    #[cfg(feature = "reqwest-012")]
    super::matcher::classify_as::<reqwest_012::Error>,
    #[cfg(feature = "sqlx")]
    super::matcher::classify_as::<sqlx::Error>,
    #[cfg(feature = "tokio")]
    super::matcher::classify_as::<tokio::time::error::Elapsed>,
    #[cfg(feature = "tokio-postgres")]
    super::matcher::classify_as::<tokio_postgres::Error>,
    #[cfg(feature = "tonic")]
    super::matcher::classify_as::<tonic::Status>,
    #[cfg(feature = "tonic")]
    super::matcher::classify_as::<tonic::transport::Error>,
    #[cfg(feature = "ureq")]
    super::matcher::classify_as::<ureq::Error>,
];

fn classify_error(error: &io::Error) -> Verdict {
    find_verdict(error).unwrap_or(Verdict::new(Class::Permanent).with_category("Io"))
}

fn find_verdict(error: &io::Error) -> Option<Verdict> {
    macro_rules! match_kinds {
        ($($class:ident: $($kind:ident)|+,)+) => {
            match error.kind() {
                $($(ErrorKind::$kind => (Class::$class, stringify!($kind)),)+)+
                _ if is_dns_error(error) => (Class::Transient, "Dns"),
                _ if is_out_of_descriptors(error) => (Class::Transient, "TooManyOpenFiles"),
                _ if is_out_of_buffers(error) => (Class::Transient, "NoBufferSpace"),
                _ => return None,
            }
        };
    }

    if let Some(verdict) = error.get_ref().and_then(|payload| classify_payload(payload)) {
        return Some(verdict);
    }
    // `WouldBlock` is how Unix reports that a blocking socket's read timed out. An open connection
    // whose route is lost ends as unreachable, perhaps after its write arrived.
    let (class, category) = match_kinds! {
        Transient: ConnectionRefused | AddrNotAvailable | ResourceBusy | ExecutableFileBusy,
        Uncertain: ConnectionReset | ConnectionAborted | BrokenPipe | TimedOut | WouldBlock
            | UnexpectedEof | HostUnreachable | NetworkUnreachable | NetworkDown | NotConnected
            | Interrupted,
    };
    Some(Verdict::new(class).with_category(category))
}

fn classify_payload(payload: &(dyn Error + 'static)) -> Option<Verdict> {
    if let Some(inner) = payload.downcast_ref() {
        return find_verdict(inner);
    }
    let verdict = PAYLOAD_MATCHERS.iter().find_map(|matcher| matcher(payload));
    verdict.or_else(|| run_probe(payload, Probe::AnyType))
}

/// The verdict on the I/O error of a client that does not say whether it was connecting.
pub(super) fn classify_socket_error(error: &io::Error) -> Verdict {
    if is_connect_error(error) {
        CANNOT_CONNECT
    } else if classify_error(error).class != Class::Permanent {
        CONNECTION_LOST
    } else {
        // rustls reports a damaged record as `InvalidData`, as well as a refused handshake.
        let may_follow_write = error.kind() == ErrorKind::InvalidData;
        Verdict::new(Class::Permanent).with_category("Io").with_possible_effect(may_follow_write)
    }
}

/// Whether `error` can only come from opening a connection, which proves that nothing was sent.
fn is_connect_error(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::ConnectionRefused | ErrorKind::AddrNotAvailable)
        || is_dns_error(error)
        || is_out_of_descriptors(error)
}

/// Whether `getaddrinfo` failed. Like the errors below, that has no `ErrorKind` of its own.
fn is_dns_error(error: &io::Error) -> bool {
    match error.raw_os_error() {
        // `WSAHOST_NOT_FOUND`, `WSATRY_AGAIN`, `WSANO_RECOVERY` and `WSANO_DATA`.
        Some(code) => OS == "windows" && (11001..=11004).contains(&code),
        None => error.to_string().starts_with("failed to lookup address information"),
    }
}

/// `ENFILE` or `EMFILE`.
fn is_out_of_descriptors(error: &io::Error) -> bool {
    matches!((FAMILY, error.raw_os_error()), ("unix", Some(23 | 24)) | ("windows", Some(4 | 10024)))
}

/// `ENOBUFS`.
fn is_out_of_buffers(error: &io::Error) -> bool {
    let code = match OS {
        "linux" | "android" => 105,
        "macos" | "ios" | "freebsd" | "netbsd" | "openbsd" | "dragonfly" => 55,
        "windows" => 10055,
        _ => return false,
    };
    error.raw_os_error() == Some(code)
}
