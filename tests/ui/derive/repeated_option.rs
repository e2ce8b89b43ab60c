use retry_core::Transient;

#[derive(Transient)]
enum Error {
    #[transient(uncertain, uncertain)]
    Busy,
}

fn main() {
    let _ = <Error as Transient>::classify;
}
