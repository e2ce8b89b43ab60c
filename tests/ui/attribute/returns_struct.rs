use retry_core::retry;

struct Order;

#[retry]
async fn fetch() -> Order {
    Order
}

fn main() {}
