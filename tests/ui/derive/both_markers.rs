use retry_core::Transient;

#[derive(Transient)]
enum Error {
    #[transient]
    #[permanent]
    Busy,
}

fn main() {
    let _ = <Error as Transient>::classify;
}
