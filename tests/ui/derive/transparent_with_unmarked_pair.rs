use retry_core::Transient;

#[derive(Transient)]
enum Error {
    #[transient(transparent)]
    Io(std::io::Error, u8),
}

fn main() {
    let _ = <Error as Transient>::classify;
}
