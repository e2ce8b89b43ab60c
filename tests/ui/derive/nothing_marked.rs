use retry_core::Transient;

#[derive(Transient)]
enum Error {
    Busy,
}

fn main() {
    let _ = <Error as Transient>::classify;
}
