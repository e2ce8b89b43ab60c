use std::error::Error;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use retry_core::{Class, Transient};
use tokio::net::TcpSocket;

pub fn read_service_url(variable: &str) -> String {
    std::env::var(variable)
        .unwrap_or_else(|_| panic!("{variable} is not set; run this under scripts/with-services"))
}

/// The class, the category, and whether the step may have applied.
pub type Classification = (Class, &'static str, bool);

/// Checks `error`, and an `io::Error` that wraps it.
#[track_caller]
pub fn assert_classified<E>(error: E, expected: Classification)
where
    E: Error + Transient + Send + Sync + 'static,
{
    let describe = |error: &dyn Transient| {
        (error.classify(), error.category().unwrap(), error.may_have_applied())
    };
    assert_eq!(describe(&error), expected, "{error:?}");
    assert_eq!(describe(&io::Error::other(error)), expected);
}

/// A port that refuses connections for as long as the socket is held.
pub fn reserve_closed_port() -> (TcpSocket, u16) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let port = socket.local_addr().unwrap().port();
    (socket, port)
}

/// Passes each connection to `handle` on a new thread, and returns the port.
pub fn start_listener(handle: impl Fn(TcpStream) + Clone + Send + 'static) -> u16 {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for stream in listener.incoming() {
            let handle = handle.clone();
            thread::spawn(move || handle(stream.unwrap()));
        }
    });
    port
}

/// Starts a proxy that closes the connection in place of forwarding the reply to `command`.
pub fn start_lossy_proxy(server_port: u16, command: &'static str) -> u16 {
    start_listener(move |client| {
        let server =
            TcpStream::connect(SocketAddr::from((Ipv4Addr::LOCALHOST, server_port))).unwrap();
        let is_sent = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| {
                forward(&client, &server, |bytes| {
                    is_sent.fetch_or(
                        String::from_utf8_lossy(bytes).contains(command),
                        Ordering::SeqCst,
                    );
                    true
                });
            });
            forward(&server, &client, |_| !is_sent.load(Ordering::SeqCst));
        });
    })
}

fn forward(mut source: &TcpStream, mut destination: &TcpStream, accept: impl Fn(&[u8]) -> bool) {
    let mut buffer = [0; 4096];
    while let Ok(length @ 1..) = source.read(&mut buffer)
        && accept(&buffer[..length])
        && destination.write_all(&buffer[..length]).is_ok()
    {}
    _ = destination.shutdown(Shutdown::Both);
}
