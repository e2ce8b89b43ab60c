use retry_core::Transient;

#[derive(Transient)]
enum Error {
    Busy(#[transient] u8),
}

fn main() {
    let _ = <Error as Transient>::classify;
}
