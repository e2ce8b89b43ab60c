use retry_core::Transient;

#[derive(Transient)]
enum Error {
    Io(#[transient(transparent)] std::io::Error, #[transient(transparent)] std::io::Error),
}

fn main() {
    let _ = <Error as Transient>::classify;
}
