use retry_core::Transient;

#[derive(Transient)]
enum Error {
    #[permanent]
    Io(#[transient(transparent)] std::io::Error),
}

fn main() {
    let _ = <Error as Transient>::classify;
}
