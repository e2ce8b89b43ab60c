use retry_core::Transient;

#[derive(Transient)]
enum Error {
    #[transient(transparent)]
    Parse(String),
}

fn main() {
    let _ = <Error as Transient>::classify;
}
