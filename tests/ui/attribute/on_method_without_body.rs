use retry_core::retry;

trait Store {
    #[retry]
    fn get(&self) -> std::io::Result<()>;
}

fn main() {}
