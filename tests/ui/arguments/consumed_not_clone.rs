use std::io;

use retry_core::retry;

struct Ticket;

#[retry]
async fn redeem(ticket: Ticket) -> io::Result<Ticket> {
    Ok(ticket)
}

fn main() {}
