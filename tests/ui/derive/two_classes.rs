use retry_core::Transient;

#[derive(Transient)]
enum Error {
    #[transient(rate_limited, uncertain)]
    Busy,
}

fn main() {
    let _ = <Error as Transient>::classify;
}
