use retry_core::Transient;

#[derive(Transient)]
enum Error {
    #[transient(explicit)]
    Busy,
}

fn main() {
    let _ = <Error as Transient>::classify;
}
