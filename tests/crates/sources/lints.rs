//! Built with and without the attribute. Each line that should warn is marked.

#![warn(clippy::pedantic, clippy::nursery, rust_2018_idioms, unused_qualifications, unused_results)]
#![warn(clippy::shadow_unrelated, clippy::allow_attributes, clippy::unwrap_used, clippy::panic)]

/// `forbid` also rejects any `allow` that a macro emits.
#[forbid(unused, clippy::all)]
pub mod clean {
    #![expect(clippy::missing_errors_doc)]

    use std::cell::RefCell;
    use std::future::ready;
    use std::io::{self, Write};
    use std::net::TcpStream;
    use std::pin::Pin;
    use std::time::Duration;

    #[derive(retry_core::Transient)]
    pub enum Error {
        #[transient(when = limit.min(&9) > &0, after = *wait)]
        Busy {
            limit: u8,
            min: u8,
            wait: Duration,
        },
        #[transient(transparent)]
        Io(io::Error),
        Invalid,
        Missing,
    }

    #[rustfmt::skip]
    #[cfg_attr(feature = "retry", retry_core::retry)]
    pub async fn one_line(text: String) -> io::Result<String> { ready(Ok(text)).await }

    #[cfg_attr(feature = "retry", retry_core::retry(max = count, when = |_| true))]
    pub fn changes(mut count: u8, mut input: &[u8], mut batch: Vec<u8>) -> io::Result<Vec<u8>> {
        const ONE: u8 = 1;
        count += ONE;
        input = &input[1..];
        batch.push(count);
        batch.extend(input);
        Ok(batch)
    }

    #[cfg_attr(feature = "retry", retry_core::retry)]
    pub fn unfinished() -> io::Result<()> {
        todo!()
    }

    pub struct Order {
        pub id: String,
        pub note: Option<String>,
        pub limit: Option<u8>,
        pub count: u8,
    }

    #[cfg_attr(feature = "retry", retry_core::retry)]
    pub async fn move_fields(order: Order) -> io::Result<(String, u8)> {
        let limit = order.limit.filter(|limit| *limit > 1).unwrap_or(order.count);
        if let Some(note) = order.note {
            return Ok((note, limit));
        }
        ready(Ok((order.id, order.count))).await
    }

    #[cfg_attr(feature = "retry", retry_core::retry)]
    pub fn use_sockets(socket: &mut TcpStream, shared: &RefCell<TcpStream>) -> io::Result<u64> {
        socket.write_all(b"a")?;
        writeln!(shared.borrow_mut(), "a")?;
        let mut guard = shared.borrow_mut();
        guard.write_all(b"a")?;
        io::copy(socket, &mut *guard)
    }

    #[derive(Clone)]
    pub struct Client(u8);

    impl Client {
        #[cfg_attr(
            feature = "retry",
            retry_core::retry(
                budget_ms = 9000,
                timeout_ms = self.0,
                idempotent,
                cancel = ready(()),
                on(io::Error),
                when_ok = |value| *value == 0,
                on_retry = |_, _| self.0 = 0,
                on_give_up = |error| println!("{error:?}"),
            )
        )]
        pub async fn exclusive(&mut self) -> io::Result<u8> {
            self.0 += 1;
            ready(Ok(self.0)).await
        }

        #[cfg_attr(feature = "retry", retry_core::retry)]
        pub async fn owned(self) -> io::Result<Self> {
            ready(Ok(self)).await
        }

        #[cfg_attr(feature = "retry", retry_core::retry)]
        pub async fn pinned(mut self: Pin<&mut Self>) -> io::Result<u8> {
            self.0 += 1;
            ready(Ok(self.0)).await
        }
    }
}

pub mod with_warnings {
    #![expect(clippy::missing_errors_doc)]

    use std::future::ready;
    use std::io;

    #[cfg_attr(feature = "retry", retry_core::retry)]
    pub async fn awaited(
        unused: u8,       // lint
        mut text: String, // lint
        mut count: u64,   // lint
    ) -> io::Result<(String, u8)> {
        let extra = 1; // lint
        ready(io::Result::Ok(())).await; // lint
        let count = count as u8; // lint
        Ok((text, count))
    }

    #[cfg_attr(feature = "retry", retry_core::retry)]
    pub fn blocking(
        text: String,    // lint
        items: &Vec<u8>, // lint
    ) -> io::Result<usize> {
        let length = text.len();
        const MORE: usize = 1; // lint
        Ok(length + items.len() + MORE)
    }
}
