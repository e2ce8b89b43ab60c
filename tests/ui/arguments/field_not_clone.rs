use std::io;

use retry_core::retry;

struct Ticket;

struct Order {
    ticket: Ticket,
}

#[retry]
fn redeem(order: Order) -> io::Result<Ticket> {
    Ok(order.ticket)
}

fn main() {}
