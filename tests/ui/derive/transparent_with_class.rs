use retry_core::Transient;

#[derive(Transient)]
enum Error {
    #[transient(transparent, uncertain)]
    Io(std::io::Error),
}

fn main() {
    let _ = <Error as Transient>::classify;
}
